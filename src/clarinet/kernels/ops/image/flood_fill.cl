% from "ops/image/masks.cl" import for_each_odd with context
{# The pixel next to `at` that the lowest of these bits stands for. #}
% macro neighbour(bits)
at + (lowest_bit({{ bits }}) >> 1 & 3) * pitch + (lowest_bit({{ bits }}) >> 3) - pitch - 1
% endmacro
// Hysteresis by a depth-first flood fill, from each weak pixel that touches a strong one. A thread makes pixels
// strong as it goes, and may cross the whole image. It does no harm if two take the same way.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    global uchar *kind = {{ kinds.pointer("0", "0") }};
    global int *link = {{ links.pointer("0", "0") }};

    {{ each_vector }}
    {
        const int first = (o0 + 1) * pitch + {{ lanes }} + o1;
        uchar{{ lanes }} around = 0;
        % for dy in (-1, 0, 1)
        %   for dx in (-1, 0, 1) if dy or dx
        around |= vload{{ lanes }}(0, kind + first + {{ dy }} * pitch + {{ dx }});
        %   endfor
        % endfor
        const uchar{{ lanes }} own = vload{{ lanes }}(0, kind + first), seeds = own & (around & ~own) >> (uchar)1;
        % call for_each_odd("seeds", lanes)
            int at = first + n, stack = -1;
            if (kind[at] != {{ weak }}) continue;
            while (at >= 0) {
                uint block = 0; // A byte for each column, with two bits for each of its pixels.
                % for dy in (-1, 0, 1)
                block |= as_uint(vload4(0, kind + at + {{ dy }} * pitch - 1)) << {{ 2 * (dy + 1) }};
                % endfor
                uint weak = block & 0x151115;
                __atomic_store_n(kind + at, {{ strong }}, __ATOMIC_RELAXED);

                // It goes on with one, and the others wait on a stack. That is a list through pixels, so each has one owner.
                for (; weak & weak - 1; weak &= weak - 1) {
                    const int other = {{ neighbour("weak") }};
                    if (__atomic_exchange_n(kind + other, {{ strong }}, __ATOMIC_RELAXED) == {{ strong }}) continue;
                    link[other] = stack;
                    stack = other;
                }
                at = weak ? {{ neighbour("weak") }} : stack;
                if (!weak && stack >= 0) stack = link[stack];
            }
        % endcall
    }
}
