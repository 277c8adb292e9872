% macro each_element(step)
for (int i = item; i < {{ step.size }}; i += {{ group_size }})
% endmacro
% macro multiply(step)
    % set width, slices, depth = step.weights.width, step.slices, step.depth
    % set vectors, run = -(-step.size // width), -(-depth // slices)
for (int i = item; i < {{ vectors * slices }}; i += {{ group_size }}) {
    const int column = i % {{ vectors }} * {{ width }}, first = i / {{ vectors }} * {{ run }};
    {{ step.weights.type }} sum = 0;
    #pragma unroll 8
    for (int k = first; k < min(first + {{ run }}, {{ depth }}); k++) {
        sum += {{ step.weights.load("k", "column") }} * {{ step.x.load("lane", "k") }};
    }
    ((local {{ step.weights.type }} *)partial_sums)[i] = sum;
}
% endmacro
% macro finish(step)
{{ each_element(step) }} {
    % if step.weights
    %   set pitch = -(-step.size // step.weights.width) * step.weights.width
    {{ step.x.type }} total = 0;
    for (int slice = 0; slice < {{ step.slices }}; slice++) total += ((local {{ step.x.type }} *)partial_sums)[slice * {{ pitch }} + i];
    {{ step.out.store("total", "lane", "i") }}
    % elif step.x
    %   set at = numbered("i", step.radices | length + 1)
    const int position = lane * {{ step.size }} + i;
    {{ unravel("position", numbered("o", at | length), step.radices) }}
    int {% for name in at %}{{ ", " * (not loop.first) }}{{ name }} = o{{ loop.index0 }}{% endfor %};
    %   for axis, indices, extent in step.indices
    i{{ axis }} = clamp(convert_int_sat({{ indices.load("lane", "i") }}), -{{ extent }}, {{ extent }} - 1);
    i{{ axis }} += i{{ axis }} < 0 ? {{ extent }} : 0;
    %   endfor
    {{ step.out.store(step.x.load(*at), "lane", "i") }}
    % else
    {{ step.out.store(None, "lane", "i") }}
    % endif
}
% endmacro
// Persistent RNN: all rounds of some loops in one launch, with a work-group for each item of each one's batch.
// A product is a GEMV with sliced-K. The loops keep in step in the source, so that no barrier is in a branch.
{{ signature }}
{
    local {{ vector("int", width) }} partial_sums[{{ partial_sums }}];
    const int item = get_local_id(0), own_loop = get_group_id(0) % {{ starts | length }}, lane = get_group_id(0) / {{ starts | length }};

    int all_rounds;
    {
        const int round = 0;
        {{ constants }}
        all_rounds = rounds;
        % for steps in starts
        if (own_loop == {{ loop.index0 }}) {
            % for step in steps
            {{ finish(step) }}
            % endfor
        }
        % endfor
    }
    barrier(CLK_GLOBAL_MEM_FENCE);

    for (int round = 0; round < all_rounds; round++) {
        {{ constants }}
        % for phase in phases
        %   for step in phase
        %     if step and step.weights
        if (own_loop == {{ loop.index0 }}) {
            {{ multiply(step) }}
        }
        %     endif
        %   endfor
        %   if phase | select | selectattr("weights") | list
        barrier(CLK_LOCAL_MEM_FENCE);
        %   endif
        %   for step in phase
        %     if step
        if (own_loop == {{ loop.index0 }}) {
            {{ finish(step) }}
        }
        %     endif
        %   endfor
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        % endfor
    }
}
