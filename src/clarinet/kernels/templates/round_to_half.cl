% set T = vector("float", width)
// The nearest float that a half can hold, for devices that have no half arithmetic.
#ifndef ROUND_TO_HALF{{ width }}
#define ROUND_TO_HALF{{ width }}
{{ T }} round_to_half{{ width }}(const {{ T }} x)
{
    // Adding a number 2^13 times larger pushes out the 13 bits that a half lacks.
    const {{ T }} power = as_{{ T }}(as_{{ vector("int", width) }}(x) & 0x7f800000);
    const {{ T }} shifter = clamp(power, 0x1p-14f, 0x1p16f) * 0x1p13f;
    const {{ T }} rounded = (fabs(x) + shifter) - shifter;
    return copysign(rounded > 65504.0f ? ({{ T }})(INFINITY) : rounded, x);
}
#endif

