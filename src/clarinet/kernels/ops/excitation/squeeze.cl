% from "ops/excitation/squeezing.cl" import for_each_task, squeeze with context
// Squeeze. A work-group pools {{ 4 * vectors }} channels over 1/{{ blocks }} of an image, and multiplies them by the first layer's weights.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    % call for_each_task(blocks)
        % for i in range(run)
        const float4 value{{ i }} = {{ x.load("image", "min(task + %d * tasks, pixels - 1)" % i, "channel") }};
        % endfor
        % for i in range(run)
        if (task + {{ i }} * tasks < pixels) total += value{{ i }};
        % endfor
    % endcall
    {{ squeeze() }}
}
