C     Implicit types, statement functions and old jumps. It must print
C     what a serial build prints.

C     Its IMPLICIT NONE must not count for the other units.
      MODULE STRICT
      IMPLICIT NONE
      END MODULE

      MODULE SUMS
      CONTAINS
      FUNCTION ADDED(X)
      REAL, CONTIGUOUS :: X(:)
C$ACC KERNELS
      ADDED = SUM(X)
C$ACC END KERNELS
      END FUNCTION

      SUBROUTINE FIRST_SET_BY_A_FUNCTION(U)
      IMPLICIT REAL (A-H,O-Z)
      REAL U(:)
      Z = ADDED(U)
      PRINT *, 'first set by a function', Z
      END SUBROUTINE
      END MODULE

      SUBROUTINE NAMED_AS_A_LETTER_OF_IMPLICIT
      IMPLICIT REAL*8 (A-H,O-Z)
      DIMENSION X(100)
      DO 10 I = 1, 100
   10 X(I) = I
C$ACC KERNELS
      Z = 0
      DO 20 I = 1, 100
         Z = Z + X(I)
   20 CONTINUE
C$ACC END KERNELS
      PRINT *, 'named as a letter of implicit', Z
      END

      SUBROUTINE NAMED_AS_A_COMMON_BLOCK
      COMMON /TOTAL/ X(100)
      X = 2
C$ACC KERNELS
      TOTAL = SUM(X)
C$ACC END KERNELS
      PRINT *, 'named as a common block', TOTAL
      END

      SUBROUTINE NAMED_ONLY_IN_A_CLAUSE
      DIMENSION X(100)
C$ACC PARALLEL LOOP PRIVATE(T, TOLD)
      DO 20 I = 1, 100
         T = 2*I
         X(I) = T
   20 CONTINUE
      PRINT *, 'named only in a clause', SUM(X)
      END

      SUBROUTINE CHARACTERS_FIRST_SET_IN_A_REGION
      IMPLICIT CHARACTER*4 (C)
      DIMENSION X(50)
      X = 1
C$ACC SERIAL COPYOUT(CMODE)
      CMODE = 'calm'
      IF (X(3) .GT. 0) CMODE = 'wind'
C$ACC END SERIAL
      PRINT *, 'characters first set in a region ', CMODE
      END

      FUNCTION COLSUM(X)
C$ACC ROUTINE VECTOR
      DIMENSION X(40)
      S = 0
C$ACC LOOP VECTOR REDUCTION(+:S)
      DO I = 1, 40
         S = S + X(I)
      END DO
      COLSUM = S
      END

      SUBROUTINE DECLARED_ONLY_AS_A_ROUTINE
      DIMENSION A(40,5), B(5)
C$ACC ROUTINE(COLSUM) VECTOR
      A = 1
C$ACC PARALLEL LOOP GANG
      DO J = 1, 5
         B(J) = COLSUM(A(1,J))
      END DO
      PRINT *, 'declared only as a routine', SUM(B)
      END

      SUBROUTINE OFFSET(X)
      IMPLICIT REAL (A-H,O-Z)
C$ACC ROUTINE VECTOR
      DIMENSION X(64)
C$ACC LOOP VECTOR
      DO I = 1, 64
         X(I) = I
      END DO
      H = SUM(X)
C$ACC LOOP VECTOR
      DO I = 1, 64
         X(I) = X(I) + H
      END DO
      END

      SUBROUTINE FIRST_SET_BETWEEN_VECTOR_LOOPS
      DIMENSION A(64,8)
C$ACC ROUTINE(OFFSET) VECTOR
C$ACC PARALLEL LOOP GANG
      DO J = 1, 8
         CALL OFFSET(A(1,J))
      END DO
      PRINT *, 'first set between vector loops', SUM(A)
      END

      SUBROUTINE FUNCTION_IN_AN_ARITHMETIC_IF
      DIMENSION X(100), Y(100)
      ABOVE(R) = X(I) - R
      DO 10 I = 1, 100
   10 X(I) = I
      I = 1
C$ACC PARALLEL LOOP COPYIN(X) COPYOUT(Y)
      DO 20 I = 1, 100
         Y(I) = 0
         IF (ABOVE(50.)) 20, 20, 15
   15    Y(I) = 1
   20 CONTINUE
      PRINT *, 'function in an arithmetic if', SUM(Y)
      END

      SUBROUTINE FUNCTION_IN_AN_OLD_CONSTRUCTOR
      DIMENSION X(20), Y(20)
      TIMES(R) = R*X(I)
      X = [(I - 10, I = 1, 20)]
C$ACC PARALLEL LOOP
      DO 20 I = 1, 20
         Y(I) = 0
         IF (SUM((/ TIMES(1.), TIMES(2.) /))) 20, 20, 15
   15    Y(I) = 1
   20 CONTINUE
      PRINT *, 'function in an old constructor', SUM(Y)
      END

      SUBROUTINE FUNCTION_IN_A_COMPUTED_GO_TO
      DIMENSION Y(100)
      KASE(M) = MOD(L, M) + 1
      L = 0
C$ACC PARALLEL LOOP PRIVATE(L)
      DO 20 I = 1, 100
         L = I
         Y(I) = 0
         GO TO (20, 15), KASE(2)
   15    Y(I) = 1
   20 CONTINUE
      PRINT *, 'function in a computed go to', SUM(Y)
      END

      SUBROUTINE FUNCTION_IN_A_POINTER_ASSIGNMENT
      REAL, TARGET :: A(4,100)
      REAL, POINTER :: P(:)
      NEXT(K) = I + K
      A = 0
      I = 1
C$ACC PARALLEL LOOP PRIVATE(P) COPY(A)
      DO I = 1, 99
         P => A(:,NEXT(1))
         P(1) = I
      END DO
      PRINT *, 'function in a pointer assignment', SUM(A)
      END

      SUBROUTINE FUNCTION_IN_AN_ALLOCATE
      DIMENSION A(50)
      REAL, ALLOCATABLE :: W(:)
      LEVELS(K) = K*I
      I = 1
C$ACC PARALLEL LOOP PRIVATE(W)
      DO I = 1, 50
         ALLOCATE(W(LEVELS(1)))
         A(I) = SIZE(W)
         DEALLOCATE(W)
      END DO
      PRINT *, 'function in an allocate', SUM(A)
      END

      SUBROUTINE COMPONENT_IN_AN_ARITHMETIC_IF
      TYPE STATE
         REAL W(2)
      END TYPE
      TYPE(STATE) S
      DIMENSION Y(100)
      S%W = 0
C$ACC PARALLEL LOOP PRIVATE(S%W)
      DO 20 I = 1, 100
         S%W(1) = I - 50
         Y(I) = 0
         IF (S%W(1)) 20, 20, 15
   15    Y(I) = 1
   20 CONTINUE
      PRINT *, 'component in an arithmetic if', SUM(Y)
      END

      SUBROUTINE COMPONENT_IN_A_COMPUTED_GO_TO
      TYPE GRID
         INTEGER, ALLOCATABLE :: KINDS(:)
      END TYPE
      TYPE(GRID) G
      DIMENSION Y(100)
      G%KINDS = [(MOD(I, 2) + 1, I = 1, 100)]
C$ACC PARALLEL LOOP
      DO 20 I = 1, 100
         Y(I) = 0
         GO TO (20, 15), G%KINDS(I)
   15    Y(I) = 1
   20 CONTINUE
      PRINT *, 'component in a computed go to', SUM(Y)
      END

      PROGRAM OLD
      USE SUMS
      DIMENSION U(100)
      U = 1
      CALL FIRST_SET_BY_A_FUNCTION(U)
      CALL NAMED_AS_A_LETTER_OF_IMPLICIT
      CALL NAMED_AS_A_COMMON_BLOCK
      CALL NAMED_ONLY_IN_A_CLAUSE
      CALL CHARACTERS_FIRST_SET_IN_A_REGION
      CALL DECLARED_ONLY_AS_A_ROUTINE
      CALL FIRST_SET_BETWEEN_VECTOR_LOOPS
      CALL FUNCTION_IN_AN_ARITHMETIC_IF
      CALL FUNCTION_IN_AN_OLD_CONSTRUCTOR
      CALL FUNCTION_IN_A_COMPUTED_GO_TO
      CALL FUNCTION_IN_A_POINTER_ASSIGNMENT
      CALL FUNCTION_IN_AN_ALLOCATE
      CALL COMPONENT_IN_AN_ARITHMETIC_IF
      CALL COMPONENT_IN_A_COMPUTED_GO_TO
      END
