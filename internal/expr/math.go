package expr

import (
	"cmp"
	"math"
	"strconv"

	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/starload/starload/table"
)

// negate compiles -x, or ABS(x) if only negative values are to change.
func negate(x *node, onlyNegative bool) *node {
	switch x.typ.Kind {
	case table.Float:
		return apply(floatType, mapFloats(func(f *frame, i int) float64 {
			if onlyNegative {
				return math.Abs(f.args[0].float(i))
			}
			return -f.args[0].float(i)
		}), x)
	case table.Decimal:
		return applyDecimal(x.typ, func(f *frame, i int) decimal128.Num {
			n := f.args[0].Decimal(i & f.args[0].rowMask)
			if onlyNegative {
				return n.Abs()
			}
			return n.Negate()
		}, x)
	}
	return apply(intType, mapInts(func(f *frame, i int) int64 {
		n := f.args[0].int(i)
		switch {
		case n == math.MinInt64:
			return f.intOverflow(i)
		case onlyNegative && n > 0:
			return n
		}
		return -n
	}), x)
}

func sign(args []*node) *node {
	return apply(intType, mapInts(func(f *frame, i int) int64 {
		x := f.args[0]
		if x.Type.Kind == table.Float {
			return int64(cmp.Compare(x.float(i), 0))
		}
		return int64(x.Decimal(i & x.rowMask).Sign())
	}), args...)
}

// floatFunction compiles a function of one number that gives a float.
func floatFunction(compute func(float64) float64) builder {
	return func(args []*node) *node {
		return apply(floatType, mapFloats(func(f *frame, i int) float64 { return compute(f.args[0].float(i)) }), convert(args[0], floatType))
	}
}

func power(args []*node) *node {
	return apply(floatType, mapFloats(func(f *frame, i int) float64 {
		return math.Pow(f.args[0].float(i), f.args[1].float(i))
	}), convert(args[0], floatType), convert(args[1], floatType))
}

// log10 is exact for powers of ten, which math.Log10 is not.
func log10(x float64) float64 {
	log := math.Log10(x)
	if whole := math.Round(log); x > 0 && math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}

// roundedType has room for the digit that rounding 9.9 up adds.
func roundedType(t table.Type) table.Type { return decimalType(t.Precision-t.Scale+1, t.Scale) }

// toWhole compiles CEILING (direction 1) and FLOOR (-1).
func toWhole(direction int, ofFloat func(float64) float64) builder {
	return func(args []*node) *node {
		switch args[0].typ.Kind {
		case table.Int:
			return retype(args[0], intType)
		case table.Float:
			return floatFunction(ofFloat)(args)
		}
		one := decimal128.GetScaleMultiplier(args[0].typ.Scale)
		step := one.Mul(decimal128.FromI64(int64(direction)))
		return applyDecimal(roundedType(args[0].typ), func(f *frame, i int) decimal128.Num {
			x := f.args[0]
			nearest := x.rescaled(i, 0).Mul(one)
			if x.Decimal(i&x.rowMask).Sub(nearest).Sign() == direction {
				return nearest.Add(step)
			}
			return nearest
		}, args...)
	}
}

func round(args []*node) *node {
	const beyondAnyFloat = 400
	places := func(f *frame, i int) int { return min(f.atLeast(i, 1, 0, "number of places"), beyondAnyFloat) }
	switch args[0].typ.Kind {
	case table.Int:
		return apply(intType, mapInts(func(f *frame, i int) int64 {
			if places(f, i) < 0 {
				return 0
			}
			return f.args[0].int(i)
		}), args...)
	case table.Float:
		return apply(floatType, mapFloats(func(f *frame, i int) float64 {
			if n := places(f, i); n >= 0 {
				return f.scratch.roundFloat(f.args[0].float(i), n)
			}
			return 0
		}), args...)
	}
	scale := args[0].typ.Scale
	return applyDecimal(roundedType(args[0].typ), func(f *frame, i int) decimal128.Num {
		n := min(places(f, i), scale)
		if n < 0 {
			return decimal128.Num{}
		}
		return f.args[0].rescaled(i, n).Mul(decimal128.GetScaleMultiplier(scale - n))
	}, args...)
}

func (s *scratch) roundFloat(x float64, places int) float64 {
	digits, exponent := s.floatDigits(x)
	if exponent+places >= 0 {
		return x
	}
	digits, _ = shift(digits, exponent+places) // zero when all digits are shifted out
	s.text = strconv.AppendInt(append(strconv.AppendInt(s.text[:0], digits, 10), 'e'), int64(-places), 10)
	rounded, _ := strconv.ParseFloat(view(s.text), 64)
	return rounded
}
