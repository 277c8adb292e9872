{# Applies a prologue to the input in x_ring. Each work-item rewrites the chunks that it has fetched, which
   needs no barrier. Operands that are the same for all rows are loaded a step ahead. #}
% from "ops/gemm/tensor_cores/swizzle.cl" import swizzled with context
% set down = group_size // (tile.depth // 16)
% set rows_of_item = range(tile.rows // down)
% set checked = "checked_for_half8(result, %s)" % prologue_flag if prologue_flag else "result"
% set unpacked = "unpacked_halves(%s)" if x.element == "half" else "as_float4(%s)"
% set packed = "packed_halves(%s)" % checked if x.element == "half" else "as_uint4(result)"

% macro locate(step)
    const int k = (uint)({{ step }} * {{ tile.depth }} + x_byte) / {{ x.dtype.itemsize }}, channel = min(k, depth - {{ prologue.width }});
% endmacro

% macro begin()
    % for operand in prologue.operands if operand.name in same_for_all_rows
    {{ operand.type }} {{ operand.name }}_value;
    % endfor
    {{ load_ahead("0") }}
% endmacro

% macro load_ahead(step)
    {
        {{ locate(step) }}
        % for operand in prologue.operands if operand.name in same_for_all_rows
        {{ operand.name }}_value = {{ operand.load("group", "0", "channel") }};
        % endfor
    }
% endmacro

{# Waits until no more than `pending` groups of this work-item's copies are under way, and rewrites this step's. #}
% macro rewrite(step, pending)
    {
        {{ locate(step) }}
        % for n in rows_of_item
        %   for operand in prologue.operands if operand.name not in same_for_all_rows
        const {{ operand.type }} {{ operand.name }}_value{{ n }} = {{ operand.load("group", "image%d" % n, "channel") }};
        %   endfor
        % endfor
        cp_async_wait_own({{ pending }});
        // Past the depth, the zeros stay.
        if ({{ "k < depth" if is_ragged.depth else "true" }}) {
            % for n in rows_of_item
            const uint place{{ n }} = (uint)(stage + {{ swizzled("x_row + %d" % (n * down), "x_byte >> 4") }}) / 16;
            const uint4 chunk{{ n }} = ring[place{{ n }}];
            % endfor
            % for n in rows_of_item
            %   set arguments = [unpacked % ("chunk%d" % n)]
            %   for operand in prologue.operands
            %     set _ = arguments.append("%s_value%s" % (operand.name, "" if operand.name in same_for_all_rows else n))
            %   endfor
            {{ prologue.on(arguments, then="ring[place%d] = %s;" % (n, packed)) }}
            % endfor
        }
    }
% endmacro
