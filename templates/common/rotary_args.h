// Rotates pairs of elements of each head by angles that depend on the token.
//
// Config: the types Input (also the output's) and Table; kInterleaved; and the
// facts HeadSize and Pairs.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ROTARY_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_ROTARY_ARGS_H_

#include "templates/common/fault.h"
#include "templates/common/heads.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

struct RotaryArgs {
  // The row of the tables for a token, if it IsInTables.
  SJ_INLINE int64_t PositionOf(int64_t sequence, int64_t token) const {
    const int64_t given = positions.At(sequence, token);
    return counts_on && IsInTables(given) ? given + token : given;
  }
  SJ_INLINE bool IsInTables(int64_t position) const {
    return position >= 0 && position < table_rows;
  }

  Heads input;
  Heads cos;  // A table's rows count as its tokens.
  Heads sin;
  Heads output;
  Positions positions;
  int64_t sequences;
  int64_t heads;
  int64_t tokens;
  int64_t head_size;
  int64_t pairs;
  int64_t table_rows;
  bool counts_on;   // Whether `positions` has only those of the first tokens.
  FaultSink fault;  // A GPU's kernel checks the positions.
};

// One head of one token. The output may be the input.
template <typename C>
class RotaryRow {
  using Input = typename C::Input;
  using Table = typename C::Table;
  using Real =
      Choose<kSame<Input, double> || kSame<Table, double>, double, float>;

 public:
  // With kDense, every tensor's last stride is taken to be 1.
  template <bool kDense>
  static SJ_INLINE RotaryRow At(const RotaryArgs& args, int64_t sequence,
                                int64_t head, int64_t token, int64_t position) {
    return {{args.input.Row<const Input>(sequence, head, token),
             kDense ? 1 : args.input.step},
            {args.cos.Row<const Table>(0, sequence, position),
             kDense ? 1 : args.cos.step},
            {args.sin.Row<const Table>(0, sequence, position),
             kDense ? 1 : args.sin.step},
            {args.output.Row<Input>(sequence, head, token),
             kDense ? 1 : args.output.step}};
  }

  SJ_INLINE void Rotate(int64_t pair, int64_t pairs) const {
    const int64_t first = C::kInterleaved ? 2 * pair : pair;
    const int64_t second = first + (C::kInterleaved ? 1 : pairs);
    const Real x = Widen(input_[first]);
    const Real y = Widen(input_[second]);
    const Real cos = Widen(cos_[pair]);
    const Real sin = Widen(sin_[pair]);
    output_[first] = Convert<Input>(x * cos - y * sin);
    output_[second] = Convert<Input>(y * cos + x * sin);
  }

  SJ_INLINE void Keep(int64_t element) const {
    output_[element] = input_[element];
  }

 private:
  template <typename T>
  struct Line {
    SJ_INLINE T& operator[](int64_t i) const { return data[i * step]; }

    T* data;
    int64_t step;
  };

  SJ_INLINE RotaryRow(Line<const Input> input, Line<const Table> cos,
                      Line<const Table> sin, Line<Input> output)
      : input_(input), cos_(cos), sin_(sin), output_(output) {}

  Line<const Input> input_;
  Line<const Table> cos_;
  Line<const Table> sin_;
  Line<Input> output_;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ROTARY_ARGS_H_
