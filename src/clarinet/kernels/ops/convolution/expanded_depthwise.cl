{# A work-group expands 32 channels of the pixels that its tile sees into local memory, and convolves those. #}
% import expander as pointwise with context
% from "ops/window/sliding.cl" import position with context

{# Declares `team`, `vector` and `channel`, stores the work-item's outputs, and runs `then` on each `result`. #}
% macro convolve(then="")
    {{ begin() }}
    % call(t, at) for_each_output()
        {{ (out.store("result", *at) + [then]) | join("\n") }}
    % endcall
% endmacro

{# The work-item's team makes a run of pixels, from this `row` and `column` of the tile. #}
% macro begin()
    // The spare vector spreads the pixels over the banks.
    local {{ sum_type }}4 expanded[{{ halo[0] * halo[1] }}][9];
    const int item = get_local_id(0);
    {{ unravel("block", ["top", "left"], ["tiles_across"], [tile.rows, tile.columns]) }}
    {{ unravel("item", ["team", "vector"], [8]) }}
    {{ unravel("team", ["row", "column"], [tile.runs], [1, tile.run]) }}
    const int first0 = {{ position(0, "top", 0) }}, first1 = {{ position(1, "left", 0) }};
% endmacro

{# Makes the channels of this `chunk`, and runs the body on the `result` for each pixel t of the run. #}
% macro for_each_output()
    const int channel = 32 * chunk + 4 * vector;
    {{ pointwise.expand() }}
    barrier(CLK_LOCAL_MEM_FENCE);

    if (row < {{ tile.rows }} && top + row < outputs0 && channel < {{ channels }}) {
        {{ sum_type }}4 {{ numbered("sum", tile.run, " = 0") | join(", ") }};
        % if rolls_lines
        #pragma unroll 1
        % endif
        for (int k0 = 0; k0 < {{ window.size[0] }}; k0++) {
            const int line = (row * {{ window.stride[0] }} + k0 * {{ window.dilation[0] }}) * {{ halo[1] }} + column * {{ window.stride[1] }};
            % for tap in range(window.size[1])
            const {{ sum_type }}4 weight{{ tap }} = {{ weights.load("k0", tap | string, "channel") }};
            % endfor
            % for distance, uses in feeds
            const {{ sum_type }}4 value{{ distance }} = expanded[line + {{ distance }}][vector];
            %   for pixel, tap in uses
            sum{{ pixel }} += value{{ distance }} * weight{{ tap }};
            %   endfor
            % endfor
        }
        % for t in range(tile.run)
        %   set at = "image", "top + row", "left + column + %d" % t, "channel"
        if (left + column + {{ t }} < outputs1)
        {{ after.apply("sum%d" % t, *at, then=caller(t, at)) }}
        % endfor
    }
% endmacro
