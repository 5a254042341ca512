NAME          convexdsl
ROWS
 N  objective
 G  c1[1]
 G  c1[2]
 G  c1[3]
 G  c1[4]
 G  c1[5]
 G  c1[6]
 L  c2[1]
 L  c2[2]
 L  c2[3]
 L  c2[4]
 L  c2[5]
 L  c2[6]
 E  c3
 E  _r14
 E  _r15
 E  _r16
 E  _r17
 E  _r18
 E  _r19
COLUMNS
    Pe[1]     objective  1.0
    Pe[1]     c1[1]     1.0
    Pe[2]     objective  1.0
    Pe[2]     c1[2]     1.0
    Pe[3]     objective  1.0
    Pe[3]     c1[3]     1.0
    Pe[4]     objective  1.0
    Pe[4]     c1[4]     1.0
    Pe[5]     objective  1.0
    Pe[5]     c1[5]     1.0
    Pe[6]     objective  1.0
    Pe[6]     c1[6]     1.0
    E[1]      c2[1]     -1.0
    E[1]      c3        -1.0
    E[2]      c2[1]     1.0
    E[2]      c2[2]     -1.0
    E[3]      c2[2]     1.0
    E[3]      c2[3]     -1.0
    E[4]      c2[3]     1.0
    E[4]      c2[4]     -1.0
    E[5]      c2[4]     1.0
    E[5]      c2[5]     -1.0
    E[6]      c2[5]     1.0
    E[6]      c2[6]     -1.0
    E[7]      c2[6]     1.0
    E[7]      c3        1.0
    Pm[1]     c1[1]     1.0
    Pm[1]     c2[1]     1.0
    Pm[1]     _r14      -1.0
    Pm[2]     c1[2]     1.0
    Pm[2]     c2[2]     1.0
    Pm[2]     _r15      -1.0
    Pm[3]     c1[3]     1.0
    Pm[3]     c2[3]     1.0
    Pm[3]     _r16      -1.0
    Pm[4]     c1[4]     1.0
    Pm[4]     c2[4]     1.0
    Pm[4]     _r17      -1.0
    Pm[5]     c1[5]     1.0
    Pm[5]     c2[5]     1.0
    Pm[5]     _r18      -1.0
    Pm[6]     c1[6]     1.0
    Pm[6]     c2[6]     1.0
    Pm[6]     _r19      -1.0
    _x20      c2[1]     0.1
    _x20      _r14      1.0
    _x21      c2[2]     0.1
    _x21      _r15      1.0
    _x22      c2[3]     0.1
    _x22      _r16      1.0
    _x23      c2[4]     0.1
    _x23      _r17      1.0
    _x24      c2[5]     0.1
    _x24      _r18      1.0
    _x25      c2[6]     0.1
    _x25      _r19      1.0
    _x26      c2[1]     0.1
    _x26      _r14      -1.0
    _x27      c2[2]     0.1
    _x27      _r15      -1.0
    _x28      c2[3]     0.1
    _x28      _r16      -1.0
    _x29      c2[4]     0.1
    _x29      _r17      -1.0
    _x30      c2[5]     0.1
    _x30      _r18      -1.0
    _x31      c2[6]     0.1
    _x31      _r19      -1.0
RHS
    RHS       c1[1]     5.0
    RHS       c1[2]     15.0
    RHS       c1[3]     22.0
    RHS       c1[4]     3.0
    RHS       c1[6]     9.0
BOUNDS
 FR BND       Pm[1]
 FR BND       Pm[2]
 FR BND       Pm[3]
 FR BND       Pm[4]
 FR BND       Pm[5]
 FR BND       Pm[6]
 UP BND       Pe[1]     20.0
 UP BND       Pe[2]     20.0
 UP BND       Pe[3]     20.0
 UP BND       Pe[4]     20.0
 UP BND       Pe[5]     20.0
 UP BND       Pe[6]     20.0
 UP BND       E[1]      30.0
 UP BND       E[2]      30.0
 UP BND       E[3]      30.0
 UP BND       E[4]      30.0
 UP BND       E[5]      30.0
 UP BND       E[6]      30.0
 UP BND       E[7]      30.0
QUADOBJ
    Pe[1]     Pe[1]     0.2
    Pe[2]     Pe[2]     0.2
    Pe[3]     Pe[3]     0.2
    Pe[4]     Pe[4]     0.2
    Pe[5]     Pe[5]     0.2
    Pe[6]     Pe[6]     0.2
ENDATA
