// One chain of dependent arithmetic, as long as asked.
kernel void spin(global uint *result, uint turns)
{
    uint value = turns;
    for (uint turn = 0; turn < turns; turn++)
        value = (value ^ value >> 7) * 2654435761u + 1;
    *result = value;
}
