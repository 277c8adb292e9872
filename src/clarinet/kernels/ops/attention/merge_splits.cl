% from "ops/attention/softmax.cl" import finish, shift_for with context
// The second step of flash decoding: the splits' sums and totals are brought to one peak, and added.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ real }} peak = -INFINITY, total = 0;
    for (int split = 0; split < splits; split++) peak = fmax(peak, {{ partial_rows.load("batch", "head", "query", "split", "0") }});
    {{ partial_sums.type }} sums = 0;
    for (int split = 0; split < splits; split++) {
        const {{ real }} decay = exp({{ partial_rows.load("batch", "head", "query", "split", "0") }} - {{ shift_for("peak") }});
        total += decay * {{ partial_rows.load("batch", "head", "query", "split", "1") }};
        sums += decay * {{ partial_sums.load("batch", "head", "query", "split", "column") }};
    }
    {{ finish("sums", "peak", "total", "head", "query", "column") }}
}
