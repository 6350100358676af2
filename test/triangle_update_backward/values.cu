#include <numeric>
#include <tuple>

#include "triangle_update_backward/problem.cuh"

namespace test {
namespace {

template <class T, class Executor, class... Options>
void check_saved_planes(const Executor& on, Options... options) {
  for (const triangle_sizes& sizes : {narrow_and_wide[0], narrow_and_wide[1], {1, 35, 8, 5}}) {
    trial t(on);
    const triangle_backward_problem<T> p(t, sizes);
    const auto bytes = static_cast<index_t>(heddle::triangle_update_saved_bytes(p.z, p.weights.argument(), options...));
    const auto words = t.output<float, 1>("saved", {bytes / 4 + 4});
    auto* const saved = reinterpret_cast<std::byte*>(words.data_handle()) + 16;
    p.update(on, true, heddle::mask{p.mask}, heddle::saved_planes{heddle::view(saved, bytes)}, options...);
    CHECK(t.matches(p.y, p.template expected<Options...>(p.template options_of<>(true))));
    // The planes serve any number of backward calls.
    for (int repeat = 0; repeat < 2; ++repeat)
      p.differentiate(on, true, heddle::saved_planes{heddle::view(static_cast<const std::byte*>(saved), bytes)},
                      options...);
    p.template check<Options...>(true);
  }
}

/// Layer `Which` of a triangle_weights, with `not_wanted` for the others.
template <std::size_t Which, class Weights, std::size_t... Places>
auto only(const Weights& all, std::index_sequence<Places...> /*places*/) {
  const auto layers = std::tuple(all.norm_in, all.a, all.a_gate, all.b, all.b_gate, all.norm_out, all.out, all.out_gate,
                                 heddle::not_wanted);
  return heddle::triangle_weights{std::get<(Places == Which ? Places : 8)>(layers)...};
}

template <class Weights, class Visit, std::size_t... Places>
void for_each_layer(const Weights& all, const Visit& visit, std::index_sequence<Places...> places) {
  (visit(only<Places>(all, places)), ...);
}

}  // namespace

TEST_CASE("the reference's triangle gradients are its finite differences", "[triangle_update_backward][cpu]") {
  for (const bool flag : {false, true}) {
    trial t(heddle::cpu{});
    const triangle_backward_problem<double> p(t, {2, 3, 4, 5});
    const reference::triangle_options options{flag, flag, t.given(p.mask), !flag};
    const auto exact = reference::arithmetic_of<double>;
    const tensor dy = t.given(p.dy);
    reference::triangle_gradients given{t.given(p.z), p.weights.given(t)};
    auto found = reference::triangle_update_backward(given.z, given.weights, options, dy, exact);
    const auto arrays_of = [](reference::triangle_gradients& all) {
      auto& [norm_in, a, a_gate, b, b_gate, norm_out, out, out_gate] = all.weights;
      return std::array{&all.z,         &norm_in.gamma, &norm_in.beta, &a.w,        &a.b,       &a_gate.w,
                        &a_gate.b,      &b.w,           &b.b,          &b_gate.w,   &b_gate.b,  &norm_out.gamma,
                        &norm_out.beta, &out.w,         &out.b,        &out_gate.w, &out_gate.b};
    };
    for (std::size_t i = 0; i < arrays_of(given).size(); ++i) {
      CAPTURE(flag, i);
      tensor& array = *arrays_of(given)[i];
      const auto slope = [&](index_t at) {
        constexpr double step = 1e-6;
        const double original = array[at];
        double change = 0;
        for (const double sign : {1, -1}) {
          array[at] = original + sign * step;
          const tensor y = reference::triangle_update(given.z, given.weights, options, exact);
          change += sign * std::inner_product(y.values.begin(), y.values.end(), dy.values.begin(), 0.0);
        }
        array[at] = original;
        return change / (2 * step);
      };
      CHECK(compare(*arrays_of(found)[i], tabulate(array.extents, slope), {1e-6, 1e-6}));
    }
  }
}

HEDDLE_TYPED_TEST("triangle_update_backward takes any N and widths", "[triangle_update_backward]", HEDDLE_ALL_FLOATS) {
  using problem = triangle_backward_problem<T>;
  check_triangle_gradients<problem>(
      on, {{1, 1, 4, 4}, {1, 8, 128, 128}, {2, 5, 65, 127}, {1, 8, 264, 40}, {1, 4, 20, 300}, {1, 35, 4, 5}},
      storage::packed);
  for (const storage kind : main_storages)
    check_triangle_gradients<problem>(on, {{3, 5, 7, 9}, {1, 17, 129, 12}}, kind);
}

HEDDLE_GPU_TEST("triangle_update_backward loops over tiles of pairs", "[triangle_update_backward]") {
  check_triangle_gradients<triangle_backward_problem<bfloat16>>(on, {{2, 131, 8, 6}, {1, 35, 130, 4}}, storage::packed);
  check_triangle_gradients<triangle_backward_problem<float>>(on, {{1, 259, 4, 3}, {1700, 2, 4, 4}}, storage::packed);
}

HEDDLE_TEST("triangle_update_backward takes random shapes and layouts", "[triangle_update_backward]") {
  for (int repeat = 0; repeat < 6; ++repeat) {
    random_source draw(repeat);
    const triangle_sizes sizes{draw.extent(3), 1 + draw.extent(12), 7 + draw.extent(150), 7 + draw.extent(150)};
    check_triangle_gradients<triangle_backward_problem<bfloat16, bfloat16>>(on, {sizes}, storage::mixed);
  }
}

HEDDLE_TEST("triangle_update_backward gives zeros for empty sums", "[triangle_update_backward]") {
  check_triangle_gradients<triangle_backward_problem<float>>(
      on, {{0, 4, 8, 8}, {2, 0, 8, 8}, {2, 3, 8, 0}, {2, 3, 0, 8}}, storage::packed);
}

HEDDLE_TEST("triangle_update_backward takes a raw gate and a residual", "[triangle_update_backward]") {
  using problem = triangle_backward_problem<bfloat16>;
  check_triangle_gradients<problem>(on, narrow_and_wide, storage::packed, heddle::gate_on_raw_input);
  check_triangle_gradients<problem>(on, narrow_and_wide, storage::sliced, heddle::add_residual);
  check_triangle_gradients<problem>(on, narrow_and_wide, storage::shifted, heddle::gate_on_raw_input,
                                    heddle::add_residual);
}

HEDDLE_TEST("triangle_update and its backward pass take RMSNorm or no norm", "[triangle_update_backward]") {
  using reference::norm_kind;
  for (const triangle_sizes& sizes : narrow_and_wide) {
    trial t(on);
    const triangle_backward_problem<bfloat16> p(t, sizes);
    const auto w = p.weights.argument();
    const auto check = [&](const auto& first, const auto& last, const auto& of_first, const auto& of_last,
                           norm_kind first_kind, norm_kind last_kind) {
      const heddle::triangle_weights weights{first, w.a, w.a_gate, w.b, w.b_gate, last, w.out, w.out_gate};
      const auto none = heddle::not_wanted;
      auto given = p.weights.given(t);
      given.norm_in.kind = first_kind;
      given.norm_out.kind = last_kind;
      heddle::triangle_update(on, heddle::incoming, p.z, weights, p.y);
      CHECK(t.matches(p.y, reference::triangle_update(t.given(p.z), given, {}, reference::arithmetic_of<bfloat16>)));
      heddle::triangle_update_backward(
          on, heddle::incoming, p.z, weights, p.dy, p.y,
          heddle::triangle_weights{of_first, heddle::linear{p.a.w}, none, none, none, of_last, none, none});
      const auto right = reference::triangle_update_backward(t.given(p.z), given, {}, t.given(p.dy),
                                                             reference::arithmetic_of<bfloat16>);
      CHECK(t.matches(p.y, right.z));
      CHECK(t.matches(p.a.w, right.weights.a.w));
      return right.weights;
    };
    const auto one = check(heddle::rms_norm{w.norm_in.gamma}, heddle::no_norm, heddle::rms_norm{p.norm_in.w},
                           heddle::no_norm, norm_kind::rms, norm_kind::none);
    CHECK(t.matches(p.norm_in.w, one.norm_in.gamma));
    const auto other = check(heddle::no_norm, heddle::rms_norm{w.norm_out.gamma}, heddle::no_norm,
                             heddle::rms_norm{p.norm_out.w}, norm_kind::none, norm_kind::rms);
    CHECK(t.matches(p.norm_out.w, other.norm_out.gamma));
  }
}

HEDDLE_TEST("triangle_update_backward rounds float on request", "[triangle_update_backward]") {
  check_triangle_gradients<triangle_backward_problem<float>>(on, narrow_and_wide, storage::packed,
                                                             heddle::precision::bf16);
  check_saved_planes<float>(on, heddle::precision::bf16);
}

HEDDLE_TYPED_TEST("triangle_update_backward reads the planes that triangle_update saved", "[triangle_update_backward]",
                  float, half, bfloat16) {
  check_saved_planes<T>(on);
}

HEDDLE_TEST("triangle_update_backward works out one gradient at a time", "[triangle_update_backward]") {
  for (const triangle_sizes& sizes : narrow_and_wide) {
    trial t(on);
    const triangle_backward_problem<bfloat16> p(t, sizes);
    const auto ask_for = [&](const auto& dz, const auto& dweights) {
      heddle::triangle_update_backward(on, heddle::incoming, p.z, p.weights.argument(), p.dy, dz, dweights,
                                       heddle::mask{p.mask});
    };
    ask_for(heddle::not_wanted, heddle::not_wanted);
    ask_for(p.y, heddle::not_wanted);
    for_each_layer(
        p.gradients(), [&](const auto& one) { ask_for(heddle::not_wanted, one); }, std::make_index_sequence<8>{});
    p.check(false);
  }
}

}  // namespace test
