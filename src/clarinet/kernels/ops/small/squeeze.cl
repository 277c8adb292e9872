% from "ops/small/squeezing.cl" import squeeze with context
// Squeeze. A work-group pools {{ 4 * vectors }} channels over 1/{{ blocks }} of an image, and multiplies them by the first layer's weights.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    % call squeeze()
        total += {{ x.load("image", "task", "channel") }};
    % endcall
}
