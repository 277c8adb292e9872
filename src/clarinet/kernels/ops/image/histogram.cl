% macro tally_vector(is_whole)
    const {{ x.type }} values = {{ (x.whole if is_whole else x).load("i") }};
    % for n in range(x.width)
    %   set value = lane("values", n, x.width)
    if ({{ "" if is_whole else "i + %d < end &&" % n }} (uint){{ value }} < {{ bins }}) {{ "atomic_inc(tally + %s)" % value if is_shared else "tally[%d + %s]++" % (n * bins, value) }};
    % endfor
% endmacro
% if is_shared
// Privatized histogram. A work-group tallies a chunk of the input in local memory.
% else
// Privatized histogram. A work-item tallies a chunk of the input, each lane of its vectors apart.
% endif
{{ signature }}
{
    {{ constants }}
    % if is_shared
    const int task = get_group_id(0), rank = get_local_id(0);
    local int tally[{{ bins }}];
    for (int bin = rank; bin < {{ bins }}; bin += {{ group_size }}) tally[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    % else
    const int task = {{ work_item }}, rank = 0;
    global int *tally = {{ tallies.pointer("task * %d" % x.width, "0") }};
    for (int bin = 0; bin < {{ bins * x.width }}; bin++) tally[bin] = 0;
    % endif

    const int start = task * chunk, end = min(start + chunk, length);
    for (int i = start + rank * {{ x.width }}; i < end; i += {{ group_size * x.width }}) {
        % if tests_once
        if (i + {{ x.width }} <= end) {
            {{ tally_vector(is_whole=True) }}
            continue;
        }
        % endif
        {{ tally_vector(is_whole=False) }}
    }

    % if is_shared
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = rank; bin < {{ bins }}; bin += {{ group_size }}) *({{ tallies.pointer("task", "bin") }}) = tally[bin];
    % endif
}
