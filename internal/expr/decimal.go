package expr

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/starload/starload/table"
)

// Every operation on decimals tries int64 first, whatever the declared precision, as
// real amounts are small. A row that overflows it is done again with math/big.

const (
	intDigits = 19
	// A product keeps this many places even if that leaves too few whole digits.
	productPlaces = 20
	// A quotient has between this many places, unless its dividend has more.
	fewestQuotientPlaces, mostQuotientPlaces = 6, 18
)

// scratch is an evaluator's working memory for single values.
type scratch struct {
	x, y, product, remainder big.Int
	text                     []byte
	value                    table.Vector
}

var powersOfTen, bigPowersOfTen = func() (small [intDigits]int64, large [2*table.MaxPrecision + 1]*big.Int) {
	for i := range large {
		large[i] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
		if i < len(small) {
			small[i] = large[i].Int64()
		}
	}
	return small, large
}()

// overflow fits no decimal type.
var overflow = decimal128.New(math.MaxInt64, 0)

func decimalType(whole, scale int) table.Type {
	return table.DecimalOf(min(max(whole+scale, 1), table.MaxPrecision), scale)
}

// wholeDigits is the most digits that n can have before the point. A variable's value
// is not looked at: the type of a column must not change with it.
func wholeDigits(n *node) int {
	switch {
	case n.typ.Kind == table.Decimal:
		return n.typ.Precision - n.typ.Scale
	case n.literal && n.constant != nil:
		return len(strconv.FormatUint(magnitude(n.constant.Ints[0]), 10))
	}
	return intDigits
}

func magnitude(x int64) uint64 { return uint64(x ^ x>>63 - x>>63) }

// small returns row i of an int or decimal, unscaled, if that fits an int64.
func (f *frame) small(i int) (int64, bool) {
	if len(f.Offsets) == 0 {
		return f.int(i), true
	}
	b := f.bytes(i)
	low := int64(binary.BigEndian.Uint64(b[8:]))
	return low, int64(binary.BigEndian.Uint64(b)) == low>>63
}

// large sets z to row i of an int or decimal, unscaled.
func (f *frame) large(z *big.Int, i int) *big.Int {
	n := f.Decimal(i & f.rowMask)
	var b [16]byte
	abs := n.Abs()
	binary.BigEndian.PutUint64(b[:], uint64(abs.HighBits()))
	binary.BigEndian.PutUint64(b[8:], abs.LowBits())
	if z.SetBytes(b[:]); n.Sign() < 0 {
		z.Neg(z)
	}
	return z
}

func fromLarge(z *big.Int) decimal128.Num {
	if z.BitLen() > 127 {
		return overflow
	}
	var b [16]byte
	z.FillBytes(b[:])
	n := decimal128.New(int64(binary.BigEndian.Uint64(b[:])), binary.BigEndian.Uint64(b[8:]))
	if z.Sign() < 0 {
		return n.Negate()
	}
	return n
}

// shift multiplies x by ten to the power of places, rounding halves away from zero.
func shift(x int64, places int) (int64, bool) {
	switch {
	case places == 0:
		return x, true
	case places >= intDigits || places <= -intDigits:
		return 0, false
	case places > 0:
		return multiply(x, powersOfTen[places])
	}
	unit := powersOfTen[-places]
	return x/unit + x%unit*2/unit, true
}

// shiftLarge is shift in place, for any size.
func (s *scratch) shiftLarge(z *big.Int, places int) *big.Int {
	// Past the end of the table the result is zero, or an overflow, all the same.
	power := bigPowersOfTen[min(max(places, -places), len(bigPowersOfTen)-1)]
	if places < 0 {
		return s.divide(z, power)
	}
	return z.Set(s.product.Mul(z, power))
}

// divide sets z to z/divisor, rounding halves away from zero.
func (s *scratch) divide(z, divisor *big.Int) *big.Int {
	away := z.Sign() * divisor.Sign()
	z.QuoRem(s.product.Set(z), divisor, &s.remainder)
	if s.remainder.Lsh(&s.remainder, 1).CmpAbs(divisor) >= 0 {
		z.Add(z, s.remainder.SetInt64(int64(away)))
	}
	return z
}

// rescaled returns row i of an int, decimal or float, rounded to a scale.
func (f *frame) rescaled(i, scale int) decimal128.Num {
	s := &f.scratch
	if f.Type.Kind == table.Float {
		digits, exponent := s.floatDigits(f.float(i))
		return fromLarge(s.shiftLarge(s.x.SetInt64(digits), scale+exponent))
	}
	if x, ok := f.small(i); ok {
		if x, ok = shift(x, scale-f.Type.Scale); ok {
			return decimal128.FromI64(x)
		}
	}
	return fromLarge(s.shiftLarge(f.large(&s.x, i), scale-f.Type.Scale))
}

// floatDigits splits the shortest spelling of x, so that 2.675 rounds as it reads and
// not as the slightly smaller binary fraction that holds it.
func (s *scratch) floatDigits(x float64) (digits int64, exponent int) {
	s.text = strconv.AppendFloat(s.text[:0], math.Abs(x), 'e', -1, 64)
	mantissa, power, _ := strings.Cut(view(s.text), "e")
	exponent, _ = strconv.Atoi(power)
	digits = int64(mantissa[0] - '0')
	for i := 2; i < len(mantissa); i++ {
		digits, exponent = digits*10+int64(mantissa[i]-'0'), exponent-1
	}
	if x < 0 {
		digits = -digits
	}
	return digits, exponent
}

// applyDecimal makes a node of an operation whose unscaled results must fit t.
func applyDecimal(t table.Type, row func(f *frame, i int) decimal128.Num, args ...*node) *node {
	fail := func(f *frame, i int) int64 {
		return f.fail(i, "the result for %s does not fit in %s: cast to a type with more digits before the point", f.showArgs(i), t)
	}
	if t.IsBytes() {
		return apply(t, mapBytes(func(f *frame, i int) {
			n := row(f, i)
			if !isSmall(n) && !n.FitsInPrecision(int32(t.Precision)) {
				fail(f, i)
			}
			f.Bytes = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(f.Bytes, uint64(n.HighBits())), n.LowBits())
		}), args...)
	}
	limit := uint64(powersOfTen[t.Precision])
	return apply(t, mapInts(func(f *frame, i int) int64 {
		if n := row(f, i); isSmall(n) && magnitude(int64(n.LowBits())) < limit {
			return int64(n.LowBits())
		}
		return fail(f, i)
	}), args...)
}

func isSmall(n decimal128.Num) bool { return n.HighBits() == int64(n.LowBits())>>63 }

// alignedSmall returns row i of both arguments at the greater of their scales.
func (f *frame) alignedSmall(i int) (x, y int64, ok bool) {
	x, xFits := f.args[0].small(i)
	y, yFits := f.args[1].small(i)
	if places := f.args[1].Type.Scale - f.args[0].Type.Scale; places > 0 {
		x, ok = shift(x, places)
	} else {
		y, ok = shift(y, -places)
	}
	return x, y, ok && xFits && yFits
}

func (f *frame) alignedLarge(i int) (x, y *big.Int) {
	a, b, s := f.args[0], f.args[1], &f.scratch
	scale := max(a.Type.Scale, b.Type.Scale)
	return s.shiftLarge(a.large(&s.x, i), scale-a.Type.Scale), s.shiftLarge(b.large(&s.y, i), scale-b.Type.Scale)
}

func (f *frame) compareDecimals(i int) int {
	if x, y, ok := f.alignedSmall(i); ok {
		return cmp.Compare(x, y)
	}
	x, y := f.alignedLarge(i)
	return x.Cmp(y)
}

func decimalSum(a, b *node, subtracts bool) *node {
	whole, small, large := sumLoop, add, (*big.Int).Add
	if subtracts {
		whole, small, large = differenceLoop, subtract, (*big.Int).Sub
	}
	t := decimalType(max(wholeDigits(a), wholeDigits(b))+1, max(a.typ.Scale, b.typ.Scale))
	return applyDecimal(t, func(f *frame, i int) decimal128.Num {
		if x, y, ok := f.alignedSmall(i); ok {
			if x, ok = small(x, y); ok {
				return decimal128.FromI64(x)
			}
		}
		x, y := f.alignedLarge(i)
		return fromLarge(large(x, x, y))
	}, a, b).withLoop(whole)
}

func decimalProduct(a, b *node) *node {
	whole, exact := wholeDigits(a)+wholeDigits(b), a.typ.Scale+b.typ.Scale
	scale := min(exact, max(table.MaxPrecision-whole, productPlaces, a.typ.Scale, b.typ.Scale))
	n := applyDecimal(decimalType(whole, scale), func(f *frame, i int) decimal128.Num {
		x, xFits := f.args[0].small(i)
		y, yFits := f.args[1].small(i)
		if product, ok := multiply(x, y); ok && xFits && yFits && scale == exact {
			return decimal128.FromI64(product)
		}
		s := &f.scratch
		s.product.Mul(f.args[0].large(&s.x, i), f.args[1].large(&s.y, i))
		return fromLarge(s.shiftLarge(s.x.Set(&s.product), scale-exact))
	}, a, b)
	if scale == exact {
		n.loop = productLoop
	}
	return n
}

func decimalQuotient(a, b *node) *node {
	whole := wholeDigits(a) + b.typ.Scale
	wanted := min(a.typ.Scale+wholeDigits(b)+b.typ.Scale+1, mostQuotientPlaces, table.MaxPrecision-whole)
	scale := max(wanted, fewestQuotientPlaces, a.typ.Scale)
	places := scale - a.typ.Scale + b.typ.Scale
	return applyDecimal(decimalType(whole, scale), func(f *frame, i int) decimal128.Num {
		x, xFits := f.args[0].small(i)
		y, yFits := f.args[1].small(i)
		switch {
		case yFits && y == 0:
			return decimal128.FromI64(f.zeroDivisor(i))
		case xFits && yFits && places < intDigits:
			return divideSmall(x, y, places)
		}
		s := &f.scratch
		return fromLarge(s.divide(s.shiftLarge(f.args[0].large(&s.x, i), places), f.args[1].large(&s.y, i)))
	}, a, b)
}

// divideSmall returns x/y with the point moved right by places, rounded.
func divideSmall(x, y int64, places int) decimal128.Num {
	divisor := magnitude(y)
	high, low := bits.Mul64(magnitude(x), uint64(powersOfTen[places]))
	low, carry := bits.Add64(low, divisor/2, 0)
	high += carry
	low, _ = bits.Div64(high%divisor, low, divisor)
	quotient := decimal128.New(int64(high/divisor), low)
	if x^y < 0 {
		return quotient.Negate()
	}
	return quotient
}
