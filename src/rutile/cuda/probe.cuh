// A type's facts come back as the mangled name of a `tag`, so no code is made for them.
template <unsigned long long Size, unsigned long long Alignment, bool IsPointer, bool IsConst, class Element>
__device__ char tag;

template <class T, bool = __is_enum(T)> struct stored { using type = T; };
template <class T> struct stored<T, true> { using type = __underlying_type(T); };

template <class T> struct bare : stored<T> { static constexpr bool is_const = false; };
template <class T> struct bare<const T> : bare<T> { static constexpr bool is_const = true; };
template <class T> struct bare<volatile T> : bare<T> {};
template <class T> struct bare<const volatile T> : bare<const T> {};

template <class T> struct element : bare<T> {};
template <class T, decltype(sizeof 0) N> struct element<T[N]> : element<T> {};

template <class T, class = void> struct measure { static constexpr unsigned long long size = 0, alignment = 1; };
template <class T> struct measure<T, decltype(void(sizeof(T)))> {
    static constexpr unsigned long long size = sizeof(T), alignment = alignof(T);
};
template <> struct measure<void> : measure<void, int> {};

template <class T, bool IsPointer> struct facts : element<T>, measure<typename element<T>::type> {
    static constexpr bool is_pointer = IsPointer;
};
template <class T> struct whole : facts<T, true> { using type = T; };
template <class T> struct parameter : facts<T, false> {};
template <class T> struct parameter<T*> : facts<T, true> {};
template <class T> struct parameter<T&> : facts<T, true> {};

template <int N, class Function> struct nth;
template <class First, class... Rest> struct nth<0, void (&)(First, Rest...)> : parameter<First> {};
template <int N, class First, class... Rest> struct nth<N, void (&)(First, Rest...)> : nth<N - 1, void (&)(Rest...)> {};
