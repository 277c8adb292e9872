// An expression of some operands. A work-item makes one vector.
{{ signature }}
{
    {{ constants }}
    {{ coordinates }}

    {{ out.store(None, "o0", "o1") }}
}
