% set side, T = tile + 2, products.type
// Winograd output transform. A work-item makes one vector of channels of {{ tile }} by {{ tile }} pixels from
// {{ side }} by {{ side }} products, of which it transforms first the columns and then the rows.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ T }} columns[{{ tile }}][{{ side }}];
    {{ T }} total = 0;
    #pragma nounroll
    for (int j = 0; j < {{ side }}; j++) {
        % for i in range(side)
        const {{ T }} product{{ i }} = {{ products.load("%d + j" % (i * side), "image", "down", "across", "channel") }};
        % endfor
        % for row in matrix
        columns[{{ loop.index0 }}][j] = {{ combination(row, "product") }};
        % endfor
        total += columns[0][j] + columns[{{ tile - 1 }}][j]; // Between them, these have every product.
    }
    const float sum = {% for i in range(products.width) %}{{ lane("total", i, products.width) }}{{ " + " if not loop.last }}{% endfor %};
    const bool is_finite = (as_uint(sum) & 0x7F800000) != 0x7F800000; // PoCL would call isfinite.

    #pragma nounroll
    for (int i = 0, o0 = down * {{ tile }}; i < {{ tile }} && o0 < outputs0; i++, o0++) {
        % for j in range(side)
        const {{ T }} cell{{ j }} = columns[i][{{ j }}];
        % endfor
        {{ T }} sums[] = {
            % for row in matrix
            {{ combination(row, "cell") }},
            % endfor
        };
        // The transforms spread an infinity or a NaN over the tile, so that is summed directly.
        #pragma nounroll
        for (int j = 0; !is_finite && j < {{ tile }}; j++) {
            sums[j] = 0;
            #pragma nounroll
            for (int tap = 0; tap < 9; tap++) {
                const int row = o0 + tap / 3 - before0, column = across * {{ tile }} + j + tap % 3 - before1;
                const bool is_inside = (uint)row < extent0 && (uint)column < extent1;
                #pragma nounroll
                for (int k = 0; k < channels; k++)
                    sums[j] += (is_inside ? {{ x.load("image", "row", "column", "k") }} : 0) * {{ weights.load("tap", "k", "channel") }};
            }
        }
        #pragma unroll {{ "" if out.is_short else 1 }}
        for (int j = 0; j < {{ tile }}; j++) {
            const int o1 = across * {{ tile }} + j;
            {{ out.store("sums[j]", "image", "o0", "o1", "channel") }}
            if (o1 + 1 == outputs1) break;
        }
    }
}
