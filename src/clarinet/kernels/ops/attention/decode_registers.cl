% from "ops/attention/softmax.cl" import end_of, finish, shift_for, start_of, take_split with context
% set n = out.width
% set lanes = vector(real, n)
% set depth_vectors, width_vectors = (depth + n - 1) // n, (width + n - 1) // n
{# Declares `name` as the combination of a vector's lanes. #}
% macro across(name, value, combine)
    const {{ lanes }} {{ name }}{{ n }} = {{ value }};
    % for m in (8, 4, 2, 1) if m < n
    const {{ vector(real, m) }} {{ name }}{{ m if m > 1 }} = {{ combine.format("%s%d.lo" % (name, 2 * m), "%s%d.hi" % (name, 2 * m)) }};
    % endfor
% endmacro
// Flash decoding in registers. A work-item takes one query of {{ rows }} heads that share their keys, through its split of
// those, {{ n }} at a time. Vectors run along the features, so each key and each value is read once, as it lies.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    const int key_head = first_head / {{ sharing }}, start = {{ start_of("query") }};
    int begin = start / {{ n }} * {{ n }}, end = {{ end_of("query") }};
    if (end <= start) end = begin;
    {{ take_split(n) }}

    {{ lanes }} asked[{{ rows }}][{{ depth_vectors }}], sums[{{ rows }}][{{ width_vectors }}], totals[{{ rows }}];
    {{ real }} peaks[{{ rows }}];
    for (int r = 0; r < {{ rows }}; r++) {
        for (int i = 0; i < {{ depth_vectors }}; i++) asked[r][i] = {{ queries.load("batch", "first_head + r", "query", "%d * i" % n, fill="0") }};
        for (int i = 0; i < {{ width_vectors }}; i++) sums[r][i] = 0;
        peaks[r] = -INFINITY;
        totals[r] = 0;
    }

    for (int first_key = begin; first_key < end; first_key += {{ n }}) {
        {{ lanes }} products[{{ rows }}][{{ n }}], powers[{{ rows }}];
        #pragma unroll 1
        for (int j = 0; j < {{ n }}; j++) {
            const int key = min(first_key + j, end - 1);
            {{ lanes }} {{ numbered("product", rows, " = 0") | join(", ") }};
            for (int i = 0; i < {{ depth_vectors }}; i++) {
                const {{ lanes }} features = {{ keys.load("batch", "key_head", "key", "%d * i" % n, fill="0") }};
                % for r in range(rows)
                product{{ r }} += asked[{{ r }}][i] * features;
                % endfor
            }
            % for r in range(rows)
            products[{{ r }}][j] = product{{ r }};
            % endfor
        }

        const int{{ n }} positions = first_key + (int{{ n }})({{ range(n) | join(", ") }});
        const {{ lanes }} is_seen = convert_{{ lanes }}(positions >= start & positions < end);
        {{ real }} decays[{{ rows }}];
        #pragma unroll 1
        for (int r = 0; r < {{ rows }}; r++) {
            // Adding neighbouring lanes of pairs of vectors, again and again, leaves each key's sum in a lane.
            {{ lanes }} *pairs = products[r];
            % for count in (8, 4, 2, 1) if count < n
            #pragma unroll
            for (int j = 0; j < {{ count }}; j++) pairs[j] = ({{ lanes }})(pairs[2 * j].even, pairs[2 * j + 1].even) + ({{ lanes }})(pairs[2 * j].odd, pairs[2 * j + 1].odd);
            % endfor
            {{ lanes }} scores;
            {{ scoring.apply("pairs[0]", "batch", "first_head + r", "query", "first_key", then="scores = convert_%s(result);" % lanes) }}
            scores = is_seen != 0 ? scores : ({{ lanes }})(-INFINITY);
            {{ across("highest", "scores", "max({0}, {1})") }}
            const {{ real }} peak = max(peaks[r], highest), shift = {{ shift_for("peak") }};
            decays[r] = exp(peaks[r] - shift);
            peaks[r] = peak;
            powers[r] = exp(scores - shift);
            totals[r] = totals[r] * decays[r] + powers[r];
        }

        % for first in range(0, width_vectors, tile_vectors)
        %   set tile = range(first, [first + tile_vectors, width_vectors] | min)
        {
            % for r in range(rows)
            {{ lanes }} {% for i in tile %}sum{{ r }}_{{ i }} = sums[{{ r }}][{{ i }}] * decays[{{ r }}]{{ ", " if not loop.last }}{% endfor %};
            % endfor
            #pragma unroll 1
            for (int key = max(first_key, start); key < min(first_key + {{ n }}, end); key++) {
                % for i in tile
                const {{ lanes }} value{{ i }} = {{ values.load("batch", "key_head", "key", (n * i) | string) }};
                % endfor
                % for r in range(rows)
                const {{ real }} power{{ r }} = ((const {{ real }} *)&powers[{{ r }}])[key - first_key];
                {% for i in tile %}sum{{ r }}_{{ i }} += power{{ r }} * value{{ i }}; {% endfor %}
                % endfor
            }
            % for r in range(rows)
            {% for i in tile %}sums[{{ r }}][{{ i }}] = sum{{ r }}_{{ i }}; {% endfor %}
            % endfor
        }
        % endfor
    }

    #pragma unroll 1
    for (int r = 0; r < {{ rows }}; r++) {
        const int head = first_head + r;
        {{ across("total", "totals[r]", "{0} + {1}") }}
        #pragma unroll 1
        for (int column = 0; column < {{ width }}; column += {{ n }}) {
            {{ finish("sums[r][column / %d]" % n, "peaks[r]", "total", "head", "query", "column") }}
        }
    }
}
