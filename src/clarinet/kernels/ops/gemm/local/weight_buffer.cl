{# Loads the weights from a buffer into w_tile. The work-group's loads lie `across` by `down` over it. #}
% set across = tile.columns // 4
% set down = group_size // across
% set loads = tile.depth // down

% macro assign_items()
    {{ unravel("item", ["w_depth", "w_vector"], [across]) }}
% endmacro

% macro begin()
    const int w_column = min(first_column + 4 * w_vector, (columns - 1) & ~3);
% endmacro

{# Into registers, for the step that starts at the depth `first_k`. #}
% macro fetch()
    % for n in range(loads)
    %   set k = "first_k + w_depth + %d" % (n * down)
    %   set vector = weights.load("group", k, "w_column")
    const {{ weights.type }} w{{ n }} = {{ "%s < depth ? %s : 0" % (k, vector) if tests_depth else vector }};
    % endfor
% endmacro

{# From those registers into the buffer `next`. #}
% macro write_tile()
    % for n in range(loads)
    w_tile[next][w_depth + {{ n * down }}][w_vector] = {{ "convert_half4(w%d)" % n if half_run else "w%d" % n }};
    % endfor
% endmacro
