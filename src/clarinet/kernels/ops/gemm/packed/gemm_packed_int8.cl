% import "ops/gemm/packed/expand.cl" as expand
% set width, bits = out.width, matrix.packing.bits
% set F, I = vector("float", width), vector("int", width)
% set fields = matrix.per_word // lanes
% macro tile(height)
    % for r in range(height)
    global const int *row{{ r }} = (global const int *)({{ integers.pointer("first_row + top + %d" % r, "0") }});
    global const float *factors{{ r }} = {{ factors.pointer("first_row + top + %d" % r, "0", "0") }};
    {{ F }} {{ numbered("sum%d_" % r, vectors, " = 0") | join(", ") }};
    % endfor
    for (int step = 0; step < depth / {{ step }}; step++) {
        {{ expand.prefetch(matrix, "step * %d" % step, "first_column", prefetches) if height == 1 }}
        % for r in range(height)
        {{ I }} {{ numbered("dot%d_" % r, vectors, " = 0") | join(", ") }};
        % endfor
        #pragma unroll {{ 1 if height > 1 }}
        for (int word = step * {{ step // matrix.per_word }}; word < (step + 1) * {{ step // matrix.per_word }}; word++) {
            % for field in range(fields)
            %   for v in range(vectors)
            const {{ I }} levels{{ field }}_{{ v }} = as_{{ I }}(({{ matrix.words.load("word", "first_column + %d" % (v * width)) }} >> {{ field * bits }} & {{ "%#xu" % mask }}){{ " ^ 0x80808080u" if flips }});
            %   endfor
            %   for r in range(height)
            %     for v in range(vectors)
            dot{{ r }}_{{ v }} = {{ dot }}_{{ width }}(levels{{ field }}_{{ v }}, ({{ I }})(row{{ r }}[word * {{ fields }} + {{ field }}]), dot{{ r }}_{{ v }});
            %     endfor
            %   endfor
            % endfor
        }
        % for v in range(vectors)
        {{ expand.load_block(matrix, v, "step * %d" % step, "first_column + %d" % (v * width)) }}
        %   for r in range(height)
        %     set total = "%s_%d(dot%d_%d, (%s)(0x10001), 0)" % (widen, width, r, v, I) if widen else "dot%d_%d" % (r, v)
        sum{{ r }}_{{ v }} += (convert_{{ F }}({{ total }}) * factors{{ r }}[2 * step] + ({{ lowered_by }} - zero{{ v }}) * factors{{ r }}[2 * step + 1]) * scale{{ v }};
        %   endfor
        % endfor
    }
    % for r in range(height)
    %   for v in range(vectors)
    sums[top + {{ r }}][{{ v }}] = sum{{ r }}_{{ v }};
    %   endfor
    % endfor
% endmacro
// GEMM and GEMV of packed weights and 8-bit inputs, by packed dot products. A work-item makes up to {{ block_rows }} rows of one
// panel, in tiles of {{ tile_rows }} and then one by one. Each step of {{ step }} is summed in integers, and then scaled.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    const int height = min(rows - first_row, {{ block_rows }});
    {{ F }} sums[{{ block_rows }}][{{ vectors }}];

    int top = 0;
    for (; top + {{ tile_rows }} <= height; top += {{ tile_rows }}) {
        {{ tile(tile_rows) }}
    }
    for (; top < height; top++) {
        {{ tile(1) }}
    }

    % include "ops/gemm/packed/store_block.cl"
}
