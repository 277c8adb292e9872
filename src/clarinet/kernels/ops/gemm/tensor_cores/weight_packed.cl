{# Expands packed weights into w_ring, a chunk of one column at a time. That cannot be asynchronous, so
   each step's words are loaded into registers a step before. #}
% import "ops/gemm/packed/expand.cl" as expand
% from "ops/gemm/tensor_cores/swizzle.cl" import swizzled with context
% set down = group_size // (tile.depth // 16)
% set count = 16 // x.dtype.itemsize
% set words = range([count // packed.per_word, 1] | max)

% macro assign_items()
    {{ unravel("item", ["w_chunk", "w_row"], [down]) }}
% endmacro

{# Past the end of the depth the inputs are zero, so any weights will do. #}
% macro load_ahead(step)
    {
        const int w_k = min({{ step }} * {{ tile.depth // x.dtype.itemsize }} + {{ count }} * w_chunk, depth - {{ count }});
        % for n in range(tile.columns // down)
        {{ expand.load_run(packed, "_next%d" % n, "w_k", "column%d" % n, count) }}
        %   for i in words
        word{{ n }}_{{ i }} = word_next{{ n }}_{{ i }};
        %   endfor
        %   if packed.scales
        scale{{ n }} = scale_next{{ n }}, zero{{ n }} = zero_next{{ n }};
        %   endif
        % endfor
    }
% endmacro

% macro begin()
    % for n in range(tile.columns // down)
    const int column{{ n }} = min(first_column + shuffled(w_row + {{ n * down }}), columns - 1);
    {{ packed.words.type }} {{ numbered("word%d_" % n, words | length) | join(", ") }};
    {{ "float scale%d, zero%d;" % (n, n) if packed.scales }}
    % endfor
    {{ load_ahead(0) }}
% endmacro

{# Writes one step to the ring's offset `stage`. The steps come in order. #}
% macro fetch(step, stage)
    % for n in range(tile.columns // down)
    ring[({{ tile.rows * tile.depth }} + {{ stage }} + {{ swizzled("w_row + %d" % (n * down), "w_chunk") }}) / 16] = (uint4)(
        % for i in range(4)
        %   if count == 8
        as_halves((float2)({{ expand.weight(packed, n, 2 * i) }}, {{ expand.weight(packed, n, 2 * i + 1) }})){{ ");" if loop.last else "," }}
        %   else
        as_uint({{ expand.weight(packed, n, i) }}){{ ");" if loop.last else "," }}
        %   endif
        % endfor
    % endfor
    {{ load_ahead("(%s + 1)" % step) }}
% endmacro
