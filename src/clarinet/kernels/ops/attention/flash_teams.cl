% from "ops/attention/softmax.cl" import end_of, finish, shift_for, start_of, take_split with context
% set teams, quad = group_size // lanes, vector(real, 4)
% set by_row, all_rows, all_keys, all_columns = vector(real, rows), range(rows), range(keys_in_a_lane), range(columns)
% set team_keys = lanes * keys_in_a_lane
% set is_unrolled_whole = unrolling >= team_keys
% set block, pitch = team_keys * (teams if divides_keys else 1), (depth + 3) // 4 + 1
{# A row is a query of one of the heads that share the keys. Those past the end repeat the last, and are not stored. #}
% macro locate(row, suffix="")
    const int query{{ suffix }} = min({{ row }}, last_row) / {{ sharing }}, head{{ suffix }} = key_head * {{ sharing }} + min({{ row }}, last_row) % {{ sharing }};
% endmacro
% macro of_row(name, r)
    {{- lane(name, r, rows) -}}
% endmacro
% if divides_keys
// Flash decoding. A work-group takes {{ rows }} rows through its split of the keys, which its {{ teams }} teams divide, and merge at the end.
% else
// Flash attention. A work-group takes {{ teams * rows }} rows through the keys, and each of its teams has {{ rows }} of them.
% endif
// The {{ lanes }} lanes of a team score {{ keys_in_a_lane }} keys each, exchange the powers through local memory, and sum a few columns each.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}
    local {{ by_row }} highest[{{ teams }}][{{ lanes }}];
    local {{ by_row }} powers[{{ teams }}][{{ team_keys + 1 }}];
    % if stages_keys
    local {{ quad }} key_tile[{{ block }}][{{ pitch }}];
    % endif
    const int item = get_local_id(0), lane = item % {{ lanes }}, team = item / {{ lanes }};
    const int last_row = query_count * {{ sharing }} - 1, row = first_row{{ "" if divides_keys else " + team * %d" % rows }};
    % for r in all_rows
    {{ locate("row + %d" % r, r) }}
    % endfor

    % if has_starts or has_ends
    int begin = key_count, end = 0;
    const int last_query = min(first_row + {{ rows * (1 if divides_keys else teams) - 1 }}, last_row) / {{ sharing }};
    for (int query = first_row / {{ sharing }}; query <= last_query; query++) {
        begin = min(begin, {{ start_of("query") }});
        end = max(end, {{ end_of("query") }});
    }
    % else
    int begin = 0, end = key_count;
    % endif
    {{ take_split(team_keys) }}

    // The total is of this lane's keys alone.
    {{ by_row }} peak = -INFINITY, total = 0;
    % for r in all_rows
    {{ quad }} {{ numbered("sum%d_" % r, columns, " = 0") | join(", ") }};
    % endfor
    % for c in all_columns
    const int column{{ c }} = first_column + 4 * (lane + {{ c * lanes }});
    % endfor

    #pragma unroll 1
    for (int block = begin; block < end; block += block_size) {
        const int first_key = block{{ " + team * %d" % team_keys if divides_keys }};
        % if stages_keys
        for (int i = item; i < {{ block * (pitch - 1) }}; i += {{ group_size }}) {
            const int j = i / {{ pitch - 1 }}, k = i % {{ pitch - 1 }};
            key_tile[j][k] = {{ keys.load("batch", "key_head", "min(block + j, end - 1)", "4 * k", fill="0") }};
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        % endif
        % for t in all_keys
        const int key{{ t }} = min(first_key + lane + {{ t * lanes }}, end - 1);
        {{ by_row }} scores{{ t }} = 0;
        % endfor
        #pragma unroll {{ unrolling }}
        for (int k = 0; k < depth_end; k += 4) {
            % for t in all_keys
            const {{ quad }} features{{ t }} = {{ "key_tile[lane + %d][k / 4]" % (t * lanes) if stages_keys else keys.load("batch", "key_head", "key%d" % t, "k", fill="0") }};
            % endfor
            % for r in all_rows
            const {{ quad }} asked{{ r }} = {{ queries.load("batch", "head%d" % r, "query%d" % r, "k", fill="0") }};
            %   for t in all_keys
            {% for i in "xyzw" %}{{ of_row("scores%d" % t, r) }} += asked{{ r }}.{{ i }} * features{{ t }}.{{ i }}; {% endfor %}
            %   endfor
            % endfor
        }

        {{ by_row }} new_peak = peak;
        % for t in all_keys
        %   for r in all_rows
        %     set score = of_row("scores%d" % t, r)
        {{ scoring.apply(score, "batch", "head%d" % r, "query%d" % r, "key%d" % t, then="%s = result;" % score) }}
        %     if has_starts or has_ends
        if (key{{ t }} < {{ start_of("query%d" % r) }} | key{{ t }} >= {{ end_of("query%d" % r) }}) {{ score }} = -INFINITY;
        %     endif
        %   endfor
        if (first_key + lane + {{ t * lanes }} >= end) scores{{ t }} = -INFINITY;
        new_peak = fmax(new_peak, scores{{ t }});
        % endfor
        highest[team][lane] = new_peak;
        barrier(CLK_LOCAL_MEM_FENCE);

        #pragma unroll {{ unrolling }}
        for (int i = 0; i < {{ lanes }}; i++) new_peak = fmax(new_peak, highest[team][i]);
        const {{ by_row }} shift = {{ shift_for("new_peak", by_row) }}, decay = {{ exp }}(peak - shift);
        peak = new_peak;
        total *= decay;
        % for t in all_keys
        total += powers[team][lane + {{ t * lanes }}] = {{ exp }}(scores{{ t }} - shift);
        % endfor
        % for r in all_rows
        {% for c in all_columns %}sum{{ r }}_{{ c }} *= {{ of_row("decay", r) }}; {% endfor %}
        % endfor
        barrier(CLK_LOCAL_MEM_FENCE);

        % if is_unrolled_whole
        // With a fixed count, all the loads are in flight together. Keys past the end count as zeros.
        const int count = {{ team_keys }};
        % else
        const int count = min({{ team_keys }}, end - first_key);
        % endif
        #pragma unroll {{ unrolling }}
        for (int j = 0; j < count; j++) {
            const {{ by_row }} power = powers[team][j];
            % for c in all_columns
            const {{ quad }} value{{ c }} = {{ values.load("batch", "key_head", "min(first_key + j, end - 1)" if is_unrolled_whole else "first_key + j", "min(column%d, %d)" % (c, (width - 1) // 4 * 4)) }};
            {% for r in all_rows %}sum{{ r }}_{{ c }} += {{ of_row("power", r) }} * {{ "(first_key + j < end ? value%d : 0)" % c if is_unrolled_whole else "value%d" % c }}; {% endfor %}
            % endfor
        }
    }

    % if divides_keys
    // The teams bring their sums to one peak, and the first adds them up.
    local {{ quad }} parts[{{ rows * columns }}][{{ teams }}][{{ lanes }}];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0) powers[team][0] = peak;
    barrier(CLK_LOCAL_MEM_FENCE);
    const {{ by_row }} own_peak = peak;
    #pragma unroll {{ unrolling }}
    for (int i = 0; i < {{ teams }}; i++) peak = fmax(peak, powers[i][0]);
    const {{ by_row }} decay = {{ exp }}(own_peak - {{ shift_for("peak", by_row) }});
    total *= decay;
    % for r in all_rows
    {% for c in all_columns %}parts[{{ r * columns + c }}][team][lane] = sum{{ r }}_{{ c }} * {{ of_row("decay", r) }}; {% endfor %}
    % endfor
    highest[team][lane] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (team == 0) {
        % for r in all_rows
        {% for c in all_columns %}sum{{ r }}_{{ c }} = parts[{{ r * columns + c }}][0][lane]; {% endfor %}
        % endfor
        #pragma unroll {{ unrolling }}
        for (int i = 1; i < {{ teams }}; i++) {
            total += highest[i][lane];
            % for r in all_rows
            {% for c in all_columns %}sum{{ r }}_{{ c }} += parts[{{ r * columns + c }}][i][lane]; {% endfor %}
            % endfor
        }
        highest[0][lane] = total;
    }
    % else
    highest[team][lane] = total;
    % endif
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0;
    #pragma unroll {{ unrolling }}
    for (int i = 0; i < {{ lanes }}; i++) total += highest[team][i];

    % for r in all_rows
    %   for c in all_columns
    if ({{ "team == 0 && " if divides_keys }}row + {{ r }} <= last_row && column{{ c }} < {{ width }}) {
        {{ finish("sum%d_%d" % (r, c), of_row("peak", r), of_row("total", r), "head%d" % r, "query%d" % r, "column%d" % c) }}
    }
    %   endfor
    % endfor
}
