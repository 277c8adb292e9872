% from "ops/attention/softmax.cl" import add_sink, end_of, normalized, shift_for, start_of with context
% from "ops/movement/squares.cl" import transpose
% set n = out.width
% set lanes, strip = vector(real, n), n * tile_vectors
% set depth_vectors, width_vectors = (depth + n - 1) // n, (width + n - 1) // n
% set tile, has_spans = range(tile_vectors), has_starts or has_ends
{# A tile of outer products: for each `k` below `count`, the strip's vectors times a few scalars. #}
% macro multiply(count, vectors, scalars)
    #pragma unroll 2
    for (int k = 0; k < {{ count }}; k++) {
        % for t in range(tile_scalars)
        {% for v in tile %}sum{{ t }}_{{ v }} += {{ vectors.format(v) }} * {{ scalars.format(t) }}; {% endfor %}
        % endfor
    }
% endmacro
// Flash attention in registers. A work-item takes {{ strips * strip }} queries of one head through the keys, {{ block }} at a time. Each
// lane is a query, so the online softmax needs nothing from other lanes, and keys and values are read as scalars.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    const int key_head = head / {{ sharing }};
    const int strips = min({{ strips }}, (query_count - first_query + {{ strip - 1 }}) / {{ strip }});

    // By vector of queries. Those past the end repeat the last one, and are not stored.
    % set vectors = strips * tile_vectors
    {{ lanes }} asked[{{ vectors }}][{{ depth_vectors * n }}], sums[{{ vectors }}][{{ width_vectors * n }}], peaks[{{ vectors }}], totals[{{ vectors }}];
    int{{ n }} span_starts[{{ vectors }}], span_ends[{{ vectors }}];
    int begin = key_count, end = 0, strip_ends[{{ strips }}] = { 0 };
    #pragma unroll 1
    for (int v = 0; v < strips * {{ tile_vectors }}; v++) {
        #pragma unroll 1
        for (int i = 0; i < {{ n }}; i++) {
            const int query = min(first_query + {{ n }} * v + i, query_count - 1);
            const int own_start = {{ start_of("query") }}, own_end = {{ end_of("query") }};
            ((int *)&span_starts[v])[i] = own_start;
            ((int *)&span_ends[v])[i] = own_end;
            begin = min(begin, own_start);
            end = max(end, own_end);
            strip_ends[v / {{ tile_vectors }}] = max(strip_ends[v / {{ tile_vectors }}], own_end);
            for (int k = 0; k < {{ depth }}; k += {{ n }}) asked[v][k + i] = {{ queries.load("batch", "head", "query", "k") }};
        }
        #pragma unroll 1
        for (int k = 0; k < {{ depth }}; k += {{ n }}) {
            {{ transpose("(asked[v] + k)", lanes, n) }}
        }
        for (int column = 0; column < {{ width_vectors * n }}; column++) sums[v][column] = 0;
        peaks[v] = -INFINITY;
        totals[v] = 0;
    }

    for (int first_key = begin; first_key < end; first_key += {{ block }}) {
        // Copies have no strides and no halves, and their rows do not collide in the cache.
        {{ lanes }} key_block[{{ block }}][{{ depth_vectors }}], value_block[{{ block }}][{{ width_vectors }}];
        #pragma unroll 1
        for (int j = 0; j < min({{ block }}, end - first_key + {{ tile_scalars - 1 }}); j++) {
            const int key = min(first_key + j, end - 1);
            for (int i = 0; i < {{ depth_vectors }}; i++) key_block[j][i] = {{ keys.load("batch", "key_head", "key", "%d * i" % n) }};
            for (int i = 0; i < {{ width_vectors }}; i++) value_block[j][i] = {{ values.load("batch", "key_head", "key", "%d * i" % n) }};
        }

        #pragma unroll 1
        for (int s = 0; s < strips; s++) {
            const int count = min({{ block }}, strip_ends[s] - first_key), first = s * {{ tile_vectors }};
            if (count <= 0) continue;
            {{ lanes }} scores[{{ block }}][{{ tile_vectors }}], decays[{{ tile_vectors }}];
            #pragma unroll 1
            for (int j = 0; j < count; j += {{ tile_scalars }}) {
                const {{ real }} *features = (const {{ real }} *)key_block[j];
                % for t in range(tile_scalars)
                {{ lanes }} {{ numbered("sum%d_" % t, tile_vectors, " = 0") | join(", ") }};
                % endfor
                {{ multiply(depth, "asked[first + {0}][k]", "features[{0} * %d + k]" % (depth_vectors * n)) }}
                % for t in range(tile_scalars)
                {% for v in tile %}scores[j + {{ t }}][{{ v }}] = sum{{ t }}_{{ v }}; {% endfor %}
                % endfor
            }

            #pragma unroll 1
            for (int v = 0; v < {{ tile_vectors }}; v++) {
                const int query = min(first_query + {{ n }} * (first + v), (query_count - 1) / {{ n }} * {{ n }});
                {{ lanes }} peak = peaks[first + v], total = 0;
                #pragma unroll 1
                for (int j = 0; j < count; j++) {
                    const int key = first_key + j;
                    {{ lanes }} score;
                    {{ scoring.apply("scores[j][v]", "batch", "head", "key", "query", then="score = convert_%s(result);" % lanes) }}
                    % if has_spans
                    const int{{ n }} is_seen = key >= span_starts[first + v] & key < span_ends[first + v];
                    score = {{ "is_seen" if real == "float" else "convert_long%d(is_seen)" % n }} ? score : ({{ lanes }})(-INFINITY);
                    % endif
                    scores[j][v] = score;
                    peak = max(peak, score);
                }
                const {{ lanes }} shift = {{ shift_for("peak", lanes) }};
                #pragma unroll 2
                for (int j = 0; j < count; j++) total += scores[j][v] = exp_of_negative(scores[j][v] - shift);
                decays[v] = exp_of_negative(peaks[first + v] - shift);
                peaks[first + v] = peak;
                totals[first + v] = totals[first + v] * decays[v] + total;
            }

            #pragma unroll 1
            for (int column = 0; column < {{ width }}; column += {{ tile_scalars }}) {
                const {{ real }} *features = (const {{ real }} *)value_block + column;
                % for t in range(tile_scalars)
                {{ lanes }} {% for v in tile %}sum{{ t }}_{{ v }} = sums[first + {{ v }}][column + {{ t }}] * decays[{{ v }}]{{ ", " if not loop.last }}{% endfor %};
                % endfor
                {{ multiply("count", "scores[k][{0}]", "features[k * %d + {0}]" % (width_vectors * n)) }}
                % for t in range(tile_scalars)
                {% for v in tile %}sums[first + {{ v }}][column + {{ t }}] = sum{{ t }}_{{ v }}; {% endfor %}
                % endfor
            }
        }
    }

    #pragma unroll 1
    for (int v = 0; v < strips * {{ tile_vectors }}; v++) {
        #pragma unroll 1
        for (int column = 0; column < {{ width }}; column += {{ n }}) {
            {{ transpose("(sums[v] + column)", lanes, n) }}
        }
        #pragma unroll 1
        for (int i = 0; i < min({{ n }}, query_count - first_query - {{ n }} * v); i++) {
            const int query = first_query + {{ n }} * v + i;
            {{ real }} total = ((const {{ real }} *)&totals[v])[i];
            {{ add_sink("total", "((const %s *)&peaks[v])[i]" % real, "head") }}
            #pragma unroll 1
            for (int column = 0; column < {{ width }}; column += {{ n }}) {
                {{ out.store(normalized("sums[v][column + i]", "total"), "batch", "head", "query", "column") }}
            }
        }
    }
}
