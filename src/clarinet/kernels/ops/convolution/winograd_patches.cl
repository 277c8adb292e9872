% set side, T = tile + 2, x.type
// Winograd input transform. A work-item takes one vector of channels of a patch of {{ side }} by {{ side }}
// pixels, and transforms first its columns and then its rows.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    const int top = down * {{ tile }} - before0, left = across * {{ tile }} - before1;
    {{ T }} columns[{{ side }}][{{ side }}];
    #pragma nounroll
    for (int j = 0; j < {{ side }}; j++) {
        const bool is_inside = (uint)(left + j) < extent1;
        % for i in range(side)
        const {{ T }} pixel{{ i }} = is_inside && (uint)(top + {{ i }}) < extent0 ? {{ x.load("image", "top + %d" % i, "left + j", "channel") }} : 0;
        % endfor
        % for row in matrix
        columns[{{ loop.index0 }}][j] = {{ combination(row, "pixel") }};
        % endfor
    }
    #pragma nounroll
    for (int i = 0; i < {{ side }}; i++) {
        % for j in range(side)
        const {{ T }} cell{{ j }} = columns[i][{{ j }}];
        % endfor
        % for row in matrix
        {{ out.store(combination(row, "cell"), "i * %d + %d" % (side, loop.index0), "image", "down", "across", "channel") }}
        % endfor
    }
}
