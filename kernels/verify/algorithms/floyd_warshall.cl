// One pass of Floyd and Warshall's shortest paths, one pair of nodes a work item. It works in place, since
// no path to or from `via` gets shorter by going through `via`.
kernel void shorten(global uint *distances, global int *last_via, int via)
{
    size_t to = get_global_id(0), from = get_global_id(1), nodes = get_global_size(0);
    uint detour = distances[from * nodes + via] + distances[via * nodes + to];
    if (detour < distances[from * nodes + to]) {
        distances[from * nodes + to] = detour;
        last_via[from * nodes + to] = via;
    }
}
