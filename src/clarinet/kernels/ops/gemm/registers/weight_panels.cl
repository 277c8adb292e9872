{# Loads the weights from a buffer, row after row of the work-item's panel of columns. #}
% set source = weights.as_stored if half_run else weights

% macro begin()
    global const {{ weights.element }} *w = {{ weights.pointer("group", "0", "0", "0") }} + panel * panel_pitch;
    % if steps_pointers
    const ptrdiff_t w_step = w_bytes;
    % endif
    % if prefetches
    // Each tile of the block prefetches a part of the next panel.
    global const char *ahead = (global const char *)(w + panel_pitch) + row_in_block / {{ tile_rows }} * ahead_part;
    % endif
% endmacro

{# Declares w<k>_0, w<k>_1...: the vectors of the next row. #}
% macro load(k)
    % for v in range(vectors)
    const {{ source.type }} w{{ k }}_{{ v }} = {{ source.read("w + %d" % (v * weights.width)) }};
    % endfor
    % if steps_pointers
    w = (global const {{ weights.element }} *)((global const char *)w + w_step);
    % else
    w += {{ pitch }};
    % endif
    % if prefetches
    {# Each row of a step has a stream of its own, as several come from memory faster than one. #}
    __builtin_prefetch(ahead{{ " + %d * (ahead_part / %d)" % (k, step_depth) if k }}, 0, 2);
    %   if k == step_depth - 1
    ahead += ahead_step;
    %   endif
    % endif
% endmacro
