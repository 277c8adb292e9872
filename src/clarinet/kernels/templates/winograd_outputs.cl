% set side, T = tile + 2, products.type
// Winograd's transform back. A work-item makes one vector of channels of {{ tile }} by {{ tile }} pixels from
// {{ side }} by {{ side }} products, of which it transforms first the columns and then the rows.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ T }} columns[{{ tile }}][{{ side }}];
    #pragma nounroll
    for (int j = 0; j < {{ side }}; j++) {
        % for i in range(side)
        const {{ T }} product{{ i }} = {{ products.load("%d + j" % (i * side), "image", "down", "across", "channel") }};
        % endfor
        % for row in matrix
        columns[{{ loop.index0 }}][j] = {{ combination(row, "product") }};
        % endfor
    }
    #pragma nounroll
    for (int i = 0, o0 = down * {{ tile }}; i < {{ tile }} && o0 < outputs0; i++, o0++) {
        % for j in range(side)
        const {{ T }} cell{{ j }} = columns[i][{{ j }}];
        % endfor
        const {{ T }} sums[] = {
            % for row in matrix
            {{ combination(row, "cell") }},
            % endfor
        };
        #pragma unroll {{ "" if out.is_short else 1 }}
        for (int j = 0; j < {{ tile }}; j++) {
            const int o1 = across * {{ tile }} + j;
            {{ out.store("sums[j]", "image", "o0", "o1", "channel") }}
            if (o1 + 1 == outputs1) break;
        }
    }
}
