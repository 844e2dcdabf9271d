# Judges one row of figures that set the day against earlier published days (see usual.py).
click_rate_is_usual:
  expect: expect_column_values_to_be_between
  with: {column: click_rate_ratio, min_value: {$PARAMETER: min_share_of_usual}}
  message: >-
    {click_rate_now:.1%} of searches with results got a click, against the usual
    {click_rate_usual:.1%}. Check that the click log is complete.

click_rate_is_usual_on_each_device:
  expect: expect_column_values_to_be_between
  with: {column: device_click_rate_ratio, min_value: {$PARAMETER: min_share_of_usual}}
  message: >-
    {device_click_rate_now:.1%} of searches with results got a click {device_click_rate_where},
    against the usual {device_click_rate_usual:.1%}. Check that its clicks are logged.

most_hours_are_present:
  expect: expect_column_values_to_be_between
  with: {column: missing_hour_share, max_value: {$PARAMETER: max_missing_hour_share}}
  message: >-
    {missing_hour_share:.0%} of the usual day is missing: next to no searches in {missing_hours}.
    Run again once the whole log has arrived.

log_reaches_the_end_of_the_day:
  expect: expect_column_values_to_be_between
  with: {column: missing_end_share, max_value: 0.1}
  message: >-
    The log stops early, with {missing_end_share:.0%} of the usual day to go. Run again once the
    rest has arrived.

lists_are_as_long_as_usual:
  expect: expect_column_values_to_be_between
  with: {column: list_length_ratio, min_value: {$PARAMETER: min_share_of_usual}}
  message: >-
    Lists hold {list_length_now:.1f} results in their top ten {list_length_where}, against the usual
    {list_length_usual:.1f}. Either the log loses results or search itself is failing: try a search
    now.

lists_hold_what_users_saw:
  expect: expect_column_values_to_be_between
  with: {column: logged_length_ratio, min_value: 0.98}
  message: >-
    Lists hold {logged_length_now:.1f} results in their top ten {logged_length_where}, against the
    usual {logged_length_usual:.1f}, and more clicks than usual are on documents that they lack. So
    the impression log loses results that users saw.

lists_start_as_usual:
  expect: expect_column_values_to_be_between
  with: {column: first_rank_ratio, min_value: {$PARAMETER: min_share_of_usual}}
  message: >-
    {first_rank_now:.1%} of lists have a result at rank 1 {first_rank_where}, against the usual
    {first_rank_usual:.1%}. Check the log's positions and offsets, and impressions.first_position.

all_hours_are_present:
  severity: warn
  expect: expect_column_values_to_be_between
  with: {column: missing_hour_share, max_value: 0.1}
  message: There are next to no searches in {missing_hours}, which usually have some.

volume_is_usual:
  severity: warn
  expect: expect_column_values_to_be_between
  with: {column: volume_ratio, min_value: 0.5, max_value: 2}
  message: >-
    There are {volume_now:,} searches, and the nearest that a recent day came is {volume_usual:,}.

device_mix_is_usual:
  severity: warn
  expect: expect_column_values_to_be_between
  with: {column: device_share_ratio, min_value: 0.6}
  message: >-
    {device_share_now:.1%} of searches are {device_share_where}, against the usual
    {device_share_usual:.1%}.

devices_are_known:
  severity: warn
  expect: expect_column_values_to_be_between
  with: {column: new_device_count, max_value: 0}
  message: >-
    New among the devices: {new_devices}. If that is another name for a known one, map it under
    impressions.devices.

defaults_are_usual:
  severity: warn
  expect: expect_column_values_to_be_between
  with: {column: new_default_count, max_value: 0}
  message: >-
    The default is now {defaults_now}, and was {defaults_usual}, so other searches are scored than
    before. If the site's default has not changed, name it under impressions.defaults.
