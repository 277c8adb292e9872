{# Expands packed weights into w_tile. Each work-item takes a run of `loads` from four columns. #}
% import "ops/gemm/packed/expand.cl" as expand
% set across = tile.columns // 4
% set loads = tile.depth // (group_size // across)

% macro assign_items()
    {{ unravel("item", ["w_depth", "w_vector"], [across], [loads, 1]) }}
% endmacro

% macro begin()
    const int w_column = min(first_column + 4 * w_vector, (columns - 1) & ~3);
% endmacro

{# The words, into registers, for the step that starts at the depth `first_k`. #}
% macro fetch()
    const int w_k = first_k + w_depth;
    {{ expand.load_run(packed, "", "min(w_k, depth - %d)" % loads if tests_depth else "w_k", "w_column", loads) }}
% endmacro

{# From those registers into the buffer `next`. #}
% macro write_tile()
    % for n in range(loads)
    w_tile[next][w_depth + {{ n }}][w_vector] = {{ "convert_half4" if half_run }}({{ "w_k >= depth ? 0 : " if tests_depth }}{{ expand.weight(packed, "", n) }});
    % endfor
% endmacro
