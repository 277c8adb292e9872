{# Loads the input from a buffer into x_tile. The work-group's loads lie `across` by `down` over it. #}
% from "ops/gemm/im2col.cl" import locate_depth, locate_row, locate_tap with context
% set across = tile.depth // x.width
% set down = group_size // across
% set loads = tile.rows // down

% macro assign_items()
    {{ unravel("item", ["x_row", "x_depth"], [across], [1, x.width]) }}
% endmacro

% macro begin()
    % for n in range(loads)
    {{ locate_row(n, "min(first_row + x_row + %d, rows - 1)" % (n * down)) }}
    % endfor
% endmacro

{# Into registers, for the step that starts at the depth `first_k`. #}
% macro fetch()
    const int k = first_k + x_depth;
    {{ locate_depth("k") }}
    % for n in range(loads)
    {{ x.type }} x{{ n }} = {{ fill }};
    {
        {{ locate_tap(n) }}
        if (is_inside{% if tests_depth %} & (k < depth){% endif %})
            x{{ n }} = {{ x.load("group", "image%d" % n, *numbered("i", window.size | length) + ["channel"]) }};
    }
    %   for operand in (prologue.operands if prologue else ())
    const {{ operand.type }} {{ operand.name }}_{{ n }} = {{ operand.load("group", "image%d" % n, "min(k, depth - %d)" % x.width) }};
    %   endfor
    % endfor
% endmacro

{# From those registers into the buffer `next`. A prologue has waited until now, so that the loads could be
   under way while the last step was multiplied. #}
% macro write_tile()
    % for n in range(loads)
    %   if prologue
    %     set operands = numbered("prior", prologue.operands | length, "_%d" % n)
    {{ prologue.on(["x%d" % n] + operands, then="%sx%d = result;" % ("if (k < depth) " * tests_depth, n)) }}
    %   endif
    %   for i in range(x.width)
    ((local {{ "half" if half_run else register_type(x.dtype) }} *)x_tile[next][x_depth + {{ i }}])[x_row + {{ n * down }}] = {{ lane("x%d" % n, i, x.width) }};
    %   endfor
    % endfor
% endmacro
