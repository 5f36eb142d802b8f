kernel void nothing(void)
{
}

kernel void afterwards(global uint *values)
{
    values[get_global_id(0)] = get_global_id(0) + 1;
}
