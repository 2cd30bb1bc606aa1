"""The IOOS compliance checker, with the tables that it comes with."""

import warnings


def assert_follows_cf(path):
    """The file passes every check of the version that it names, down to the least."""
    import netCDF4
    from compliance_checker.suite import CheckSuite

    suite = CheckSuite()
    with warnings.catch_warnings(), netCDF4.Dataset(path) as file:
        warnings.simplefilter("ignore")
        suite.load_all_available_checkers()
        name = file.Conventions.replace("CF-", "cf:")
        results, errors = suite.run_all(file, [name], skip_checks=[])[name]
    assert not errors
    passed, possible = map(sum, zip(*(result.value for result in results), strict=True))
    faults = [fault for r in results if r.value[0] < r.value[1] for fault in r.msgs]
    assert passed == possible > 0, "\n".join(faults)
