{# The warps take turns at the tile's fragments of 16 pixels, and multiply each by all the filters.
   A lane loads eight neighbouring halves of both operands, which only reorders the terms of each sum. #}
% set fragments, panels = range((tile.pixels + 127) // 128), range((filters + 31) // 32)

% macro begin()
    local uint4 filtered[{{ (tile.pixels + 15) // 16 * 16 }}][4];
    float peak = 0;  // Of what is rounded to half, which is then checked only once.
    float4 totals[{{ fragments | length }}][{{ 4 * panels | length }}] = { { (float4)(0) } };
    {{ unravel("item", ["first_pixel", "lane_pixel", "lane_chunk"], [8, 4], [16, 1, 1]) }}
% endmacro

% macro keep(value, t)
    {
        const float4 kept = {{ value }}, magnitude = fabs(kept);
        peak = fmax(peak, fmax(fmax(magnitude.x, magnitude.y), fmax(magnitude.z, magnitude.w)));
        ((local uint2 *)filtered[team * {{ tile.run }} + {{ t }}])[vector] = (uint2)(as_halves(kept.lo), as_halves(kept.hi));
    }
% endmacro

% macro add_chunk()
    % for i in fragments
    if (first_pixel + {{ 128 * i }} < {{ tile.pixels }}) {
        const uint4 upper = filtered[first_pixel + {{ 128 * i }} + lane_pixel][lane_chunk];
        const uint4 lower = filtered[first_pixel + {{ 128 * i + 8 }} + lane_pixel][lane_chunk];
        % for j in range(4 * panels | length)
        const uint4 b{{ j }} = *(global const uint4 *)({{ projecting.pointer("shuffled(lane_pixel + %d)" % (8 * j), "32 * chunk + 8 * lane_chunk") }});
        % endfor
        % for a, b in (("(uint4)(upper.x, lower.x, upper.y, lower.y)", "lo"), ("(uint4)(upper.z, lower.z, upper.w, lower.w)", "hi"))
        %   for j in range(4 * panels | length)
        totals[{{ i }}][{{ j }}] = mma_half({{ a }}, b{{ j }}.{{ b }}, totals[{{ i }}][{{ j }}]);
        %   endfor
        % endfor
    }
    % endfor
% endmacro

{# The weights were shuffled to give a lane eight neighbouring filters. #}
% macro store()
    % if middle_flag
    checked_for_half1(peak, {{ middle_flag }});
    % endif
    % for i in fragments
    %   for half in ("lo", "hi")
    {
        const int pixel = first_pixel + {{ 128 * i + 8 * loop.index0 }} + lane_pixel;
        const int o0 = top + (uint)pixel / {{ tile.columns }}, o1 = left + (uint)pixel % {{ tile.columns }};
        % for j in panels
        if (pixel < {{ tile.pixels }} && o0 < outputs0 && o1 < outputs1 && {{ 32 * j }} + 8 * lane_chunk < {{ filters }}) {
            const float8 values = (float8)({% for n in range(4) %}{{ ", " * (n > 0) }}totals[{{ i }}][{{ 4 * j + n }}].{{ half }}{% endfor %});
            {{ out.store("values", "image", "o0", "o1", "%d + 8 * lane_chunk" % (32 * j)) }}
        }
        % endfor
    }
    %   endfor
    % endfor
% endmacro
