% from "ops/reduction/cooperative.cl" import declare_task, own_chunk, exclusive_scan with context
% from "ops/image/masks.cl" import for_each_odd with context
// Stream compaction: it lists the ones of a mask. {{ items_per_task }} work-items take a row, each a chunk of it.
{{ signature }}
{
    {{ constants }}
    {{ declare_task("int", ranks_adjacent=True) }}
    {{ own_chunk(x.width) }}

    int place = 0;
    % if items_per_task > 1
    for (int i = start; i < end; i += {{ x.width }}) {
        const {{ x.type }} marks = {{ x.load("task", "i", fill="0") }};
        % call for_each_odd("marks")
            place++;
        % endcall
    }
    {{ exclusive_scan("place", "add", 0, 1, int32) }}
    % endif
    if (task > 0) place += {{ ends.load("task - 1") }};

    for (int i = start; i < end && is_active; i += {{ x.width }}) {
        const {{ x.type }} marks = {{ x.load("task", "i", fill="0") }};
        % call for_each_odd("marks")
            if ((uint)place >= capacity) return;
            % for field in ["i + n", "task"] + ([sources[0].load("task", "i + n")] if sources else [])
            {{ out.store("(%s)(%s)" % ("float" if sources else "int", field), "place", loop.index0 | string) }}
            % endfor
            place++;
        % endcall
    }
}
