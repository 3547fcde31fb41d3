// Templates, virtual calls, lambdas, destructors and exceptions, for comparing counts with gcov's.

struct Shape {
    virtual int area() const = 0;
};

struct Square : Shape {
    int area() const override {
        return 4;
    }
};

struct Circle : Shape {
    int area() const override {
        return 3;
    }
};

struct Guard {
    int &count;
    ~Guard() {
        count++;
    }
};

template <typename Number> Number largest(Number a, Number b) {
    if (a > b)
        return a;
    return b;
}

static int checked(int value) {
    if (value % 10 == 9)
        throw value;
    return value;
}

int main() {
    Square square;
    Circle circle;
    const Shape *shapes[] = {&square, &circle, &square};
    int total = 0;
    int guards = 0;
    auto add = [&](int amount) {
        if (amount % 2 == 0)
            total += amount;
    };
    for (int round = 0; round < 30; round++) {
        for (const Shape *shape : shapes)
            add(shape->area());
        total += largest(round, 12);
        total += largest(round * 1.5, 7.0) > 20;
        try {
            Guard guard{guards};
            total += checked(round);
            total++;
        }
        catch (int thrown) {
            total -= thrown;
        }
    }
    return guards != 30;
}
