% from "ops/selection/entries.cl" import declare_block, declare_digit, declare_key, position_of with context
% from "ops/selection/radix.cl" import declare_task, for_each_own_digit, sum_lower_digits, synchronize with context
% set words = (items_per_task + 31) // 32
% macro move()
    % if keys is defined
    {{ keys.store("key", "row", "place") | join("\n") }}
    {{ out.store(position_of("i"), "row", "place") | join("\n") }}
    % else
    if (place < count) {
        {{ out.store(position_of("i"), "row", "place") }}
    }
    % endif
% endmacro
// LSD radix sort, the second half of a pass. A work-group of {{ items_per_task }} moves a block's elements, in order, behind
// those of the row that have an earlier digit, or the same digit and an earlier block.
{{ signature }}
{
    {{ constants }}
    {{ declare_task() }}
    {{ declare_block() }}
    % if items_per_task > 1
    local int next[256], totals[256], sums[{{ items_per_task }}];
    local uint peers[256][{{ words }}];  // For each digit, a bit for each work-item that has it.
    % else
    global int *next = {{ cursors.pointer("task", "0") }}, *totals = next + 256;
    % endif

    % call for_each_own_digit()
        int earlier = 0, total = 0;
        for (int other = 0; other < blocks; other++) {
            if (other == block) earlier = total;
            total += {{ tallies.load("row * blocks + other", "digit") }};
        }
        next[digit] = earlier;
        totals[digit] = total;
    % endcall
    {{ sum_lower_digits("totals[digit]") }}
    % call for_each_own_digit()
        next[digit] += before;
        before += totals[digit];
        % if items_per_task > 1
        for (int word = 0; word < {{ words }}; word++) peers[digit][word] = 0;
        % endif
    % endcall

    % if items_per_task == 1
    for (int i = start; i < end; i++) {
        {{ declare_key("i") }}
        {{ declare_digit() }}
        const int place = next[digit]++;
        {{ move() }}
    }
    % else
    const int own_word = rank / 32;
    const uint own_bit = 1u << rank % 32;
    for (int first = start; first < end; first += {{ items_per_task }}) {
        const bool exists = first + rank < end;
        const int i = min(first + rank, end - 1);
        {{ declare_key("i") }}
        {{ declare_digit() }}
        {{ synchronize() }}
        if (exists) atomic_or(&peers[digit][own_word], own_bit);
        {{ synchronize() }}
        int ahead = 0, alike = 0;
        for (int word = 0; word < {{ words }}; word++) {
            const uint found = peers[digit][word];
            if (word == own_word) ahead = alike + popcount(found & (own_bit - 1));
            alike += popcount(found);
        }
        const int place = next[digit] + ahead;
        {{ synchronize() }}
        if (exists && ahead == 0) {
            next[digit] += alike;
            for (int word = 0; word < {{ words }}; word++) peers[digit][word] = 0;
        }
        if (exists) {
            {{ move() }}
        }
    }
    % endif
}
