{# Applies the fused maps to a team's sums and stores them. The sums are fragments of 16 rows by 8 columns, of which a
   lane has two pairs. The weights were shuffled, so that its pairs in a row of a few fragments are a vector of
   neighbouring columns. The four lanes of that row have a block of such vectors. #}
% set width = out.width

{# Runs the body for each vector n of a lane in these blocks, which is its r-th row of block j. #}
% macro for_each_vector(blocks, down)
    #pragma unroll
    for (int n = 0; n < {{ blocks | length * 2 * down }}; n++) {
        const int j = {{ blocks[0] }} + n / {{ 2 * down }}, r = n % {{ 2 * down }};
        const int row = first_row + warp_row + r / 2 * 64 + r % 2 * 8 + lane / 4;
        const int column = first_column + (4 * j + lane % 4) * {{ width }};
        {{ caller() }}
    }
% endmacro

{# A warp has `down` rows of fragments. A batch of vectors is computed without a branch before any is stored, so that
   its loads are in flight together. #}
% macro store(down)
    % for blocks in range(tile.columns // (4 * width)) | batch(tile.vectors_in_a_batch // (2 * down))
    {
        {{ out.type }} results[{{ blocks | length * 2 * down }}];
        % call for_each_vector(blocks, down)
            const int first = {{ 2 * width }} * j + r % 2 * 2;
            const float{{ width }} values = (float{{ width }})({% for i in range(width) %}{{ ", " * (i > 0) }}sums[r / 2][first + {{ i // 2 * 4 + i % 2 }}]{% endfor %});
            const int near_row = {{ "min(row, rows - 1)" if is_ragged.rows else "row" }};
            const int near_column = {{ "min(column, (columns - 1) & -%d)" % width if is_ragged.columns else "column" }};
            {{ maps.apply("values", "group", "near_row", "near_column", then="results[n] = result;") }}
        % endcall
        % if out.type == "float%d" % width
        // This keeps the compiler from moving each load down to its store.
        #pragma unroll
        for (int n = 0; n < {{ blocks | length * 2 * down }}; n++) {
            asm volatile("" :: {{ numbered('"f"(results[n].s', width, ")") | join(", ") }});
        }
        % endif
        % call for_each_vector(blocks, down)
            if ({{ "row < rows" if is_ragged.rows else "true" }} && {{ "column < columns" if is_ragged.columns else "true" }}) {
                const {{ out.type }} result = results[n];
                {{ out.store("result", "group", "row", "column") | join("\n") }}
            }
        % endcall
    }
    % endfor
% endmacro
