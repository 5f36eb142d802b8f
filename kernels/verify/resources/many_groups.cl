kernel void sign_in(global uint *values)
{
    values[get_group_id(0)] += get_group_id(0) + get_num_groups(0);
}
