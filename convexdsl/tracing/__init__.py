"""Records how NumPy code turns some inputs into its results, to do it again at little cost.

The code runs once on `Traced` arrays. Moving entries about leaves no record. Arithmetic leaves
instructions on a tape, and every decision that rests on an input leaves a guard. For other inputs
that pass the guards, the code would take the same path, so the instructions give its results.
"""
