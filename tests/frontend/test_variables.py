import random

from rutile.frontend.values import Constant
from rutile.frontend.variables import Variables


def test_copies_behave_like_dicts_and_know_their_differences():
    generator = random.Random(0)
    versions = [(Variables(), {})]
    for _ in range(300):
        variables, model = (mapping.copy() for mapping in generator.choice(versions[-5:]))
        for _ in range(generator.choice([1, 3, 40])):
            key = None, f"v{generator.randrange(3000)}"
            if model and generator.random() < 0.3:
                key = generator.choice(list(model))
                assert variables.pop(key) is model.pop(key)
            else:
                variables[key] = model[key] = Constant(0)
        other, others_model = generator.choice(versions)
        expected = {key for key in model.keys() | others_model.keys() if model.get(key) is not others_model.get(key)}
        assert set(variables.differences(other)) == expected
        versions.append((variables, model))
    assert all(dict(variables) == model for variables, model in versions[::20])
