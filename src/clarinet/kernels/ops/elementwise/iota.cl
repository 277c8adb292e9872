% set T = vector("int", out.width)
// Iota. Each element is its own position.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ each_vector }}
    {
        const {{ T }} positions = o0 + ({{ T }})({{ range(out.width) | join(", ") }});
        {{ out.store("positions", "o0") }}
    }
}
