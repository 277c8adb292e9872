% set type, lanes = x.type, x.width
{# Adds the pixels at `i` of the row `y` to the sums of their columns, which are then in `total`. #}
% macro add_row(source)
    {{ type }} total = vload{{ lanes }}(0, sums + i) + {{ source.load("y", "i", fill="0") }};
    vstore{{ lanes }}(total, 0, sums + i);
% endmacro
{# Hillis and Steele's scan in a register, of lanes that are a pixel apart. #}
% macro scan_and_store(target)
    % for power in range(4) if channels * 2 ** power < lanes
    %   set distance = channels * 2 ** power
    total += ({{ type }})({% for n in range(lanes) %}{{ lane("total", n - distance, lanes) if n >= distance else lane("zeros", lanes + n - distance, lanes) }}{{ "" if loop.last else ", " }}{% endfor %});
    % endfor
    const {{ type }} scanned = total + carried;
    {{ target.store("scanned", "y", "i") }}
    % if lanes % channels
    carried = {{ last_pixel("scanned") }};
    % else
    carried += {{ last_pixel("total") }}; // The next vector waits for this addition alone.
    % endif
% endmacro
{# In each lane, the last of `name` that has the same channel as that lane has in the next vector. #}
% macro last_pixel(name)
({{ type }})({% for n in range(lanes) %}{{ lane(name, lanes - channels + n % channels, lanes) }}{{ "" if loop.last else ", " }}{% endfor %})
% endmacro
// Summed-area table by a two-level scan; this is step "{{ step }}" of sum and scan. A work-item takes a band of rows. It
// first sums their columns. Then it starts from the sums of the bands above, adds one row after another, and scans along each.
{{ signature }}
{
    {{ constants }}
    const int band = {{ work_item }}, top = band * band_height;
    global {{ columns.element }} *sums = {{ columns.pointer("band", "0") }};

    for (int i = 0; i < line; i += {{ lanes }}) {
        {{ type }} above = 0;
        % if step == "scan"
        for (int other = 0; other < band; other++) above += {{ of_bands.load("other", "i") }};
        % endif
        vstore{{ lanes }}(above, 0, sums + i);
    }

    % if step == "scan" and has_avx512
    // To shift in what it knows to be zeros, LLVM takes vpexpandd, which is slow.
    const volatile {{ type }} hidden_zeros = 0;
    const {{ type }} zeros = hidden_zeros;
    % elif step == "scan"
    const {{ type }} zeros = 0;
    % endif
    for (int y = top; y < min(top + band_height, height); y++) {
        % if step == "scan"
        {{ type }} carried = 0;
        % endif
        int i = 0;
        % for is_whole in (true, false)
        {{ "for (; i + %d <= line; i += %d)" % (lanes, lanes) if is_whole else "if (i < line)" }} {
            {{ add_row(x.whole if is_whole else x) }}
            % if step == "scan"
            {{ scan_and_store(out.whole if is_whole else out) }}
            % endif
        }
        % endfor
    }
}
