{# Declares (i0_<n>, i1_<n>): where a `pixel` of the tile's halo lies in the image, or the nearest place that does. #}
% macro locate(n, pixel)
    const int pixel{{ n }} = {{ pixel }};
    const int row{{ n }} = first0 + (uint)pixel{{ n }} / {{ halo[1] }}, column{{ n }} = first1 + (uint)pixel{{ n }} % {{ halo[1] }};
    const int i0_{{ n }} = clamped(row{{ n }}, extent0), i1_{{ n }} = clamped(column{{ n }}, extent1);
% endmacro

{# Applies the first layer's epilogue to that pixel's `sums`, and runs the body with them in `value`. #}
% macro finish(n, sums, channel)
    % set type = vector(sum_type, between.width)
    if (pixel{{ n }} < {{ halo[0] * halo[1] }}) {
        {{ type }} value = {{ fill }};
        if (row{{ n }} == i0_{{ n }} && column{{ n }} == i1_{{ n }} && {{ channel }} < {{ channels }})
        {{ between.apply(sums, "image", "i0_%d" % n, "i1_%d" % n, channel, then="value = convert_%s(result);" % type) }}
        {{ caller() }}
    }
% endmacro
