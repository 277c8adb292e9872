% from "windows.cl" import for_each_cell, position with context
% set last = (window.size | length) - 1
// Depthwise convolution. A work-item makes one vector of channels of {{ tile }} neighbouring pixels,
// and loads each input that their windows share once.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ x.type }} {{ numbered("sum", tile, " = 0") | join(", ") }};
    const int left = {{ position(last, "o%d" % last, 0) }};
    % call for_each_cell(last)
        % for cell in range(window.size[last])
        const {{ x.type }} weight{{ cell }} = {{ weights.load(*numbered("k", last) + [cell | string, "channel"]) }};
        % endfor
        % for distance, uses in feeds
        const {{ x.type }} value{{ distance }} = is_inside && (uint)(left + {{ distance }}) < extent{{ last }}
            ? {{ x.load("image", *numbered("i", last) + ["left + %d" % distance, "channel"]) }}
            : {{ fill }};
        %   for pixel, cell in uses
        sum{{ pixel }} += value{{ distance }} * weight{{ cell }};
        %   endfor
        % endfor
    % endcall

    const {{ x.type }} sums[] = { {{ numbered("sum", tile) | join(", ") }} };
    #pragma unroll {{ "" if out.is_short else 1 }}
    for (int t = 0; t < {{ tile }}; t++) {
        const int pixel = o{{ last }} + t;
        if (pixel < row_length) {
            {{ out.store("sums[t]", "image", *numbered("o", last) + ["pixel", "channel"]) }}
        }
    }
}
