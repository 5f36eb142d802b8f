#version 330 core
// Passes words through the vertex stage, adding `amount`, after `delay` turns of work that changes nothing.

#ifdef VERTEX_SHADER
uniform uint amount, zero;
uniform int delay;
in uint given;
flat out uint result;

void main()
{
    uint churn = given;
    for (int turn = 0; turn < delay; turn++)
        churn = (churn ^ churn >> 7) * 2654435761u + 1u;
    result = given + amount + (churn & zero);
}
#endif
