"""C's arithmetic on expressions whose values are known to lie in an interval.

An operation that could overflow a signed type or round a floating one has its operands narrowed first. So a result
does not depend on the order of a sum or on fused multiply-adds. Only the sign of a zero may, and nothing shows it.
"""

from dataclasses import dataclass, replace

SMALL = 255
STORED_FRACTION = 2  # Floating variables hold multiples of a quarter.


@dataclass(frozen=True)
class Type:
    name: str
    bits: int  # Of a floating type, those of its significand.
    signed: bool = True
    floating: bool = False

    @property
    def low(self) -> int:
        return -self.high - 1 if self.signed else 0

    @property
    def high(self) -> int:
        return (1 << self.bits - self.signed) - 1

    @property
    def wraps(self) -> bool:
        """Whether a variable may hold any value, as arithmetic on it is modular or done in a wider type."""
        return not self.floating and (not self.signed or self.bits < 32)


BOOL = Type("_Bool", 1, signed=False)
CHAR, SHORT, INT, LONG = Type("signed char", 8), Type("short", 16), Type("int", 32), Type("long", 64)
UCHAR, USHORT = Type("unsigned char", 8, signed=False), Type("unsigned short", 16, signed=False)
UINT, ULONG = Type("unsigned", 32, signed=False), Type("unsigned long", 64, signed=False)
FLOAT, DOUBLE = Type("float", 24, floating=True), Type("double", 53, floating=True)
COMMON_TYPES = (INT, INT, INT, INT, DOUBLE, DOUBLE, DOUBLE, FLOAT, FLOAT, LONG, UINT, UINT, ULONG,
                CHAR, SHORT, UCHAR, USHORT)


@dataclass(frozen=True)
class Value:
    text: str
    type: Type
    low: int
    high: int
    fraction: int = 0  # How many bits it may have after the point.
    compound: bool = False

    @property
    def operand(self) -> str:
        return f"({self.text})" if self.compound else self.text

    def within(self, low: int, high: int) -> bool:
        return low <= self.low and self.high <= high

    def fits(self, type: Type) -> bool:
        shift = self.fraction if type.floating else 0
        return self.within(type.low >> shift, type.high >> shift)


def constant(number: int, type: Type = INT) -> Value:
    suffixes = {INT: "", UINT: "u", LONG: "L", ULONG: "UL", FLOAT: ".0f", DOUBLE: ".0"}
    text = f"{number}{suffixes[type]}" if type in suffixes else f"({type.name}){number}"
    return Value(text, type, number, number, compound=number < 0)


def common_type(*values: Value) -> Type:
    """The usual arithmetic conversions."""
    return max(INT, *(value.type for value in values), key=lambda type: (type.floating, type.bits, not type.signed))


def wrapped(value: Value) -> Value:
    """Widens the interval of an integer that has left its type."""
    return value if value.fits(value.type) else replace(value, low=value.type.low, high=value.type.high)


def cast(value: Value, type: Type) -> Value:
    if value.type == type:
        return value
    if not value.fits(type) and (type.floating or value.type.floating):
        value = narrowed(value) if type.floating else cast(value, LONG)
    return wrapped(Value(f"({type.name}){value.operand}", type, value.low, value.high, value.fraction * type.floating))


def integer(value: Value) -> Value:
    return cast(value, INT if value.fits(INT) else LONG) if value.type.floating else value


def remainder(value: Value, divisor: int) -> Value:
    value = integer(value)
    return Value(f"{value.operand} % {divisor}", common_type(value), 1 - divisor if value.low < 0 else 0, divisor - 1,
                 compound=True)


def masked(value: Value, mask: int) -> Value:
    value = integer(value)
    return Value(f"{value.operand} & {mask}", common_type(value), 0, mask, compound=True)


def narrowed(value: Value, limit: int = SMALL) -> Value:
    """A value that depends on the given one, is at most the limit in size, and has few enough bits to be stored."""
    if not value.within(-limit - 1, limit):
        return remainder(value, limit - 2)
    return integer(value) if value.fraction > STORED_FRACTION else value


def arithmetic(left: Value, operator: str, right: Value) -> Value:
    """A sum, a difference or a product."""
    if operator == "*":
        ends = [a * b for a in (left.low, left.high) for b in (right.low, right.high)]
    elif operator == "+":
        ends = [left.low + right.low, left.high + right.high]
    else:
        ends = [left.low - right.high, left.high - right.low]
    fraction = left.fraction + right.fraction if operator == "*" else max(left.fraction, right.fraction)
    type = common_type(left, right)
    result = Value(f"{left.operand} {operator} {right.operand}", type, min(ends), max(ends), fraction, compound=True)
    if type.wraps or all(value.fits(type) for value in (left, right, result)):
        return wrapped(result)
    return arithmetic(narrowed(left), operator, narrowed(right))


def bitwise(left: Value, operator: str, right: Value) -> Value:
    left, right = integer(left), integer(right)
    size = 1 << max(max(value.high, -value.low - 1).bit_length() for value in (left, right))
    low = -size if min(left.low, right.low) < 0 else 0
    text = f"{left.operand} {operator} {right.operand}"
    return wrapped(Value(text, common_type(left, right), low, size - 1, compound=True))


def scaled_down(value: Value, operator: str, amount: int) -> Value:
    """A quotient by a power of two, or an integer shifted right."""
    if operator == ">>":
        value = integer(value)
    fraction = value.fraction + amount.bit_length() - 1 if value.type.floating else 0
    result = Value(f"{value.operand} {operator} {amount}", common_type(value), min(value.low, 0), max(value.high, 0),
                   fraction, compound=True)
    return result if result.fits(result.type) else scaled_down(narrowed(value), operator, amount)


def either(template: str, first: Value, second: Value) -> Value:
    """An expression that gives one of two values, which stand for `{0}` and `{1}` in the template."""
    type = common_type(first, second)
    result = Value(template.format(first.operand, second.operand), type, min(first.low, second.low),
                   max(first.high, second.high), max(first.fraction, second.fraction), compound=True)
    return wrapped(result) if type.wraps or result.fits(type) else either(template, narrowed(first), narrowed(second))
