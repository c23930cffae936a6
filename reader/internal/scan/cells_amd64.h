// These go through four cells of a Column. DI is its text, SI its ends at the first of
// the four, DX its stride in bytes, and R8 three times that.

// BY_FOURS rounds the count in R10 down to whole fours, turns the stride in DX into bytes,
// and sets R8. CX will count the cells.
#define BY_FOURS \
	ANDQ $-4, R10       \
	SHLQ $2, DX         \
	LEAQ (DX)(DX*2), R8 \
	XORL CX, CX

// START puts in AX where the cell starts that follows the position at an address.
#define START(address) \
	MOVL address, AX \
	INCL AX

// DISTANCES puts in Y0 how far each cell's end is from the end before. It spoils Y1.
#define DISTANCES \
	VMOVQ       (SI), X0               \
	VPINSRQ     $1, (SI)(DX*1), X0, X0 \
	VMOVQ       (SI)(DX*2), X1         \
	VPINSRQ     $1, (SI)(R8*1), X1, X1 \
	VINSERTI128 $1, X1, Y0, Y0         \
	VPSLLQ      $32, Y0, Y1            \
	VPSUBQ      Y1, Y0, Y0             \
	VPSRLQ      $32, Y0, Y0
