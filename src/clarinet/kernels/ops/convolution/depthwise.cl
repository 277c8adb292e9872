% from "ops/convolution/depthwise_sums.cl" import for_each_vector with context
% set last = (window.size | length) - 1
// Direct depthwise convolution. A work-item makes {{ "every" if sweeps_channels else "one" }} vector of channels of {{ tile }} neighbouring pixels,
// and loads each input that their windows share once.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    % call for_each_vector(not out.is_short)
        % if spills_arrays
        %   for t in range(tile)
        if (o{{ last }} + {{ t }} < row_length)
        {{ out.store("sum%d" % t, "image", *numbered("o", last) + ["o%d + %d" % (last, t), "channel"]) }}
        %   endfor
        % else
        #pragma unroll {{ "" if out.is_short else 1 }}
        for (int t = 0; t < {{ tile }}; t++) {
            const int pixel = o{{ last }} + t;
            {{ out.store("sums[t]", "image", *numbered("o", last) + ["pixel", "channel"]) }}
            % if may_be_short
            if (pixel + 1 == row_length) break;
            % endif
        }
        % endif
    % endcall
}
