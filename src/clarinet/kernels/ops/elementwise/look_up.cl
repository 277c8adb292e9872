// Table lookup for CPUs, an element at a time{{ ", or bytes by shuffles of the table" if source is not none }}.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    const int end = min(first + {{ run }}, length);
    int i = first;

    % if source is not none
#ifdef shuffled_halves
    #pragma nounroll
    for (; i <= end - 32; i += 32) {
        const uchar32 x = vload32(0, {{ out.epilogue.operands[source].pointer("row", "i") }});
        // A shuffle heeds an index's four low bits and its highest. The other three choose among the results.
        % for n in range(16)
        const uint4 part{{ n }} = as_uint4(vload16(0, {{ out.epilogue.table.pointer((16 * n) | string) }}));
        % endfor
        % for n in range(8)
        uchar32 found{{ n }} = __builtin_astype(
            shuffled_halves((uint8)(part{{ n }}, part{{ n }}), x) | shuffled_halves((uint8)(part{{ n + 8 }}, part{{ n + 8 }}), x ^ (uchar)128), uchar32);
        % endfor
        % for bit in range(3)
        %   for n in range(0, 8, 2 * 2 ** bit)
        found{{ n }} = (x & (uchar){{ 16 * 2 ** bit }}) != (uchar)0 ? found{{ n + 2 ** bit }} : found{{ n }};
        %   endfor
        % endfor
        vstore32(found0, 0, {{ out.destination.pointer("row", "i") }});
    }
#endif
    % endif
    #pragma clang loop unroll_count(8) vectorize(disable)
    for (; i < end; i++)
    {{ out.store(None, "row", "i") }}
}
