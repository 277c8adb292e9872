% import "ops/gemm/packed/expand.cl" as expand
% set T, width = vector("float", out.width), out.width
% macro column(v)
first_column + {{ v * width }}
% endmacro
// GEMV or GEMM on packed weights, by the number of rows. A work-item makes up to {{ block_rows }} rows of one panel. For a
// few, it multiplies the weights as it expands them. For more, it expands {{ chunk }} of the panel's rows at a time,
// and takes register tiles of {{ tile_rows }} rows through them.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    const int height = min(rows - first_row, {{ block_rows }});
    {{ T }} sums[{{ block_rows }}][{{ vectors }}];

    if (height <= {{ most_gemv_rows }}) {
        for (int r = 0; r < height; r++) {
            global const float *row = {{ x.pointer("first_row + r", "0") }};
            {{ T }} {{ numbered("sum", vectors, " = 0") | join(", ") }};
            for (int k = 0; k < depth; k += {{ step }}) {
                {{ expand.prefetch(matrix, "k", "first_column", prefetches) }}
                % for v in range(vectors)
                {{ expand.load_block(matrix, v, "k", column(v)) }}
                {{ T }} {{ numbered("part%d_" % v, 2, " = 0") | join(", ") }};
                % endfor
                #pragma unroll 1
                for (int c = k; c < k + {{ step }}; c += {{ run }}) {
                    % for v in range(vectors)
                    {{ expand.load_words(matrix, v, "c", column(v), run) }}
                    % endfor
                    % for n in range(run)
                    %   for v in range(vectors)
                    part{{ v }}_{{ n % 2 }} += row[c + {{ n }}] * {{ expand.level(matrix, v, n) }};
                    %   endfor
                    % endfor
                }
                % for v in range(vectors)
                sum{{ v }} += {{ expand.scaled(matrix, v, "(part%d_0 + part%d_1)" % (v, v)) }};
                % endfor
            }
            % for v in range(vectors)
            sums[r][{{ v }}] = sum{{ v }};
            % endfor
        }
    } else {
        {{ T }} weights[{{ chunk }}][{{ vectors }}];
        for (int start = 0; start < depth; start += {{ chunk }}) {
            const int count = min(depth - start, {{ chunk }});
            for (int k = 0; k < count; k += {{ run }}) {
                % for v in range(vectors)
                {{ expand.load_run(matrix, v, "start + k", column(v), run) }}
                %   for n in range(run)
                weights[k + {{ n }}][{{ v }}] = {{ expand.weight(matrix, v, n) }};
                %   endfor
                % endfor
            }
            for (int top = 0; top < height; top += {{ tile_rows }}) {
                // Rows past the end repeat the last one and are not stored.
                % for r in range(tile_rows)
                global const float *row{{ r }} = {{ x.pointer("min(first_row + top + %d, rows - 1)" % r, "start") }};
                %   for v in range(vectors)
                {{ T }} sum{{ r }}_{{ v }} = start ? sums[top + {{ r }}][{{ v }}] : 0;
                %   endfor
                % endfor
                #pragma unroll 4
                for (size_t k = 0; k < count; k++) {
                    % for r in range(tile_rows)
                    %   for v in range(vectors)
                    sum{{ r }}_{{ v }} += row{{ r }}[k] * weights[k][{{ v }}];
                    %   endfor
                    % endfor
                }
                % for r in range(tile_rows)
                %   for v in range(vectors)
                sums[top + {{ r }}][{{ v }}] = sum{{ r }}_{{ v }};
                %   endfor
                % endfor
            }
        }
    }

    % include "ops/gemm/packed/store_block.cl"
}
