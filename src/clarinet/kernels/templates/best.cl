% from "teams.cl" import join_team, combine_members with context
// The best scores of each row. A team of {{ team_size }} takes a row, and in each round finds the best
// candidate that ranks after the last pick.
{{ signature }}
{
    {{ constants }}
    {{ join_team(x.type, members_adjacent=True) }}
    % if team_size > 1
    local int positions[{{ group_size }}];
    % endif

    {{ x.type }} last_score = 0;
    int last = -1;
    % if overlap
    int picks[{{ count }}];
    % endif
    for (int place = 0; place < {{ count }}; place++) {
        {{ x.type }} best_score = {{ lowest }};
        int best = INT_MAX;
        for (int i = member; i < length && last != INT_MAX; i += {{ team_size }}) {
            {{ x.type }} score = {{ x.load("task", "i") }};
            if (score != score) score = {{ lowest }};
            if (place > 0 && (score > last_score || (score == last_score && i <= last))) continue;
            if (best != INT_MAX && score <= best_score) continue;
            % if overlap
            const float4 a = {{ boxes.load("task", "i", "0") }};
            bool is_covered = false;
            for (int earlier = 0; earlier < place && !is_covered; earlier++) {
                const float4 b = {{ boxes.load("task", "picks[earlier]", "0") }};
                const float area_a = (a.z - a.x) * (a.w - a.y), area_b = (b.z - b.x) * (b.w - b.y);
                const float height = min(a.z, b.z) - max(a.x, b.x), width = min(a.w, b.w) - max(a.y, b.y);
                const float shared = max(height, 0.0f) * max(width, 0.0f);
                is_covered = area_a > 0 && area_b > 0 && shared / (area_a + area_b - shared) > {{ overlap }};
            }
            if (is_covered) continue;
            % endif
            best_score = score;
            best = i;
        }

        last_score = best_score;
        {{ combine_members("last_score", "maximum", 1) }}
        last = best_score == last_score ? best : INT_MAX;
        {{ combine_members("last", "minimum", 1, shares="positions", dtype=int32) }}
        % if overlap
        picks[place] = last;
        % endif
        if (is_active && member == 0) {
            {{ out.store("last == INT_MAX ? -1 : last", "task", "place") }}
        }
    }
}
