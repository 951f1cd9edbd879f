// The graphs of timer.c, timed and reported in the same way, as flow graphs of oneTBB.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <numeric>
#include <string>
#include <vector>

namespace {

namespace flow = oneapi::tbb::flow;

constexpr int node_count = 1000, warm_runs = 200, timed_runs = 2000, threads = 2;

template <typename Node> struct Model {
    flow::graph graph;
    std::deque<Node> nodes;
    std::vector<float> values = std::vector<float>(node_count);
    float x = 0;

    // oneTBB honours the lightweight policy only for bodies that cannot throw.
    template <typename Compute> void add_node(Compute compute) {
        float *value = &values[nodes.size()];
        nodes.emplace_back(graph, [=](flow::continue_msg) noexcept {
            *value = compute();
            return flow::continue_msg();
        });
    }

    void make_chain() {
        add_node([this] { return x + x; });
        for (int i = 1; i < node_count; i++) {
            add_node([this, i] { return values[i - 1] + x; });
            flow::make_edge(nodes[i - 1], nodes[i]);
        }
    }

    void make_fan() {
        add_node([this] { return x + x; });
        for (int i = 1; i < node_count - 1; i++)
            add_node([this, i] { return values[0] + static_cast<float>(i); });
        add_node([this] { return std::accumulate(values.begin() + 1, values.end() - 1, 0.0F); });
        for (int i = 1; i < node_count - 1; i++) {
            flow::make_edge(nodes.front(), nodes[i]);
            flow::make_edge(nodes[i], nodes.back());
        }
    }
};

template <typename Node> void time_runs(bool is_chain) {
    using clock = std::chrono::steady_clock;
    Model<Node> model;
    is_chain ? model.make_chain() : model.make_fan();
    std::vector<double> times;
    double sum = 0;
    for (int run = 0; run < warm_runs + timed_runs; run++) {
        model.x = static_cast<float>(run % 8);
        clock::time_point began = clock::now();
        model.nodes.front().try_put(flow::continue_msg());
        model.graph.wait_for_all();
        std::chrono::duration<double> taken = clock::now() - began;
        if (run >= warm_runs)
            times.push_back(taken.count() / node_count);
        sum += model.values.back();
    }
    std::sort(times.begin(), times.end());
    std::printf("{\"median\": %g}\n%.0f\n", times[times.size() / 2], sum);
}

} // namespace

int main(int argc, char **argv) {
    std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() != 2 || (words[0] != "chain" && words[0] != "fan") ||
        (words[1] != "default" && words[1] != "lightweight")) {
        std::fputs("usage: tbb_peer chain|fan default|lightweight\n", stderr);
        return 1;
    }
    oneapi::tbb::global_control limit(oneapi::tbb::global_control::max_allowed_parallelism,
                                      threads);
    if (words[1] == "default")
        time_runs<flow::continue_node<flow::continue_msg>>(words[0] == "chain");
    else
        time_runs<flow::continue_node<flow::continue_msg, flow::lightweight>>(words[0] == "chain");
    return 0;
}
