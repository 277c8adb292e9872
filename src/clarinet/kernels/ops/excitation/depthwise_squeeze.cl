% from "ops/convolution/depthwise_sums.cl" import for_each_vector with context
% from "ops/excitation/squeezing.cl" import for_each_task, squeeze with context
% set last = (window.size | length) - 1
// Direct depthwise convolution, fused with the squeeze after it. A work-group makes and pools {{ 4 * vectors }} channels of
// 1/{{ blocks }} of an image, in tiles of {{ tile }} pixels, and multiplies them by the first layer's weights.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    % call for_each_task(blocks)
        {{ unravel("task", numbered("o", last + 1), numbered("tiles", last + 1)[1:], [1] * last + [tile]) }}
        % call for_each_vector()
            % for t in range(tile)
            %   set at = ["image"] + numbered("o", last) + ["o%d + %d" % (last, t), "channel"]
            if (o{{ last }} + {{ t }} < row_length)
            {{ after.apply("sum%d" % t, *at, then=(out.store("result", *at) + ["total += result;"]) | join("\n")) }}
            % endfor
        % endcall
    % endcall
    {{ squeeze() }}
}
