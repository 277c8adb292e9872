% from "ops/elementwise/pixels.cl" import store_pixels with context
// Fused elementwise map, on pixels of {{ output.epilogues | length }} interleaved channels. A vector holds one channel of several.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        % if pixels
        if (o1 + {{ output.width }} > {{ pixels }}) {
            #pragma clang loop unroll(disable) vectorize(disable)
            for (int pixel = o1; pixel < {{ pixels }}; pixel++)
            {{ store_pixels(output.scalars, None, "o0", "pixel") }}
            continue;
        }
        % endif
        % if shortcut
        %   set margin, cheaper, ahead = shortcut
        {{ vector("int", output.width) }} margins = 0;
        %   for epilogue in margin.epilogues
        {{ epilogue.apply(None, "o0", "o1", then="margins |= result;") }}
        %   endfor
        if (all(~margins)) {
            % if prefetches
            %   set soon = ahead.epilogues[0]
            {{ soon.apply(None, "o0", "o1", then="__builtin_prefetch(%s);" % soon.table.pointer(lane("result", 0, output.width))) }}
            % endif
            {{ store_pixels(cheaper, None, "o0", "o1") }}
            continue;
        }
        % endif
        {{ store_pixels(output.whole if pixels else output, None, "o0", "o1") }}
    }
}
