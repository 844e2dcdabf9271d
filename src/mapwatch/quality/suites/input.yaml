# Judges one row of figures about the day's logs (see facts.py), before any label is made.
has_searches:
  severity: stop
  expect: expect_column_values_to_be_between
  with: {column: searches, min_value: 1}
  message: >-
    The impressions hold no usable search on this date (rejected rows: {every_rejection}).
    Check the date, the timezone and the log's delivery.

has_default_searches:
  severity: stop
  expect: expect_column_values_to_be_between
  with: {column: default_searches, min_value: 1}
  message: >-
    None of the {searches:,} searches has the default {defaults}, so there is none to score. Name
    the site's own under impressions.defaults, or set a column there to 'any' to keep all its values.

default_searches_are_many:
  severity: warn
  expect: expect_column_values_to_be_between
  with: {column: left_out_share, max_value: 0.8}
  message: >-
    {left_out_share:.1%} of searches were left out for not having the default {defaults}. If the
    site's own is another, name it under impressions.defaults.

date_is_over:
  expect: expect_column_values_to_be_between
  with: {column: hours_to_go, max_value: 0}
  message: >-
    The date is not over yet in the configured timezone: it ends in {hours_to_go:,.1f} hours. Run it
    after that.

positions_start_as_configured:
  expect: expect_column_values_to_be_between
  with: {column: early_position_share, max_value: {$PARAMETER: max_rejected_share}}
  message: >-
    Many results have a position below the first. If the log counts from 0, set
    impressions.first_position to 0.

impressions_are_usable:
  expect: expect_column_values_to_be_between
  with: {column: rejected_impression_share, max_value: {$PARAMETER: max_rejected_share}}
  message: >-
    {rejected_impression_share:.1%} of impression rows were rejected ({rejected_impressions}).
    Repair the log, or raise quality.max_rejected_share from {max_rejected_share}.

busy_users_are_understood:
  expect: expect_column_values_to_be_between
  with: {column: doubtful_user_share, max_value: 0.1}
  message: >-
    {doubtful_user_share:.1%} of searches come from user ids past impressions.max_searches_per_user,
    which could be bots or could be shared by many people, as a back end's is. List the shared ids
    under impressions.shared_user_ids, or set it to [] if there are none.

user_agents_are_understood:
  expect: expect_column_values_to_be_between
  with: {column: doubtful_agent_share, max_value: 0.1}
  message: >-
    {doubtful_agent_share:.1%} of searches have a user agent that could be a crawler's or could be
    that of your own app or back end. List your own under impressions.client_agents, or set it to []
    if there are none.

bots_are_few:
  severity: warn
  expect: expect_column_values_to_be_between
  with: {column: bot_share, max_value: 0.2}
  message: >-
    {bot_share:.1%} of searches were left out as bots' ({crawler_share:.1%} for their user agent).
    If they are people's, see impressions.shared_user_ids and impressions.client_agents.

timestamps_are_readable:
  expect: expect_column_values_to_be_between
  with: {column: undated_share, max_value: {$PARAMETER: max_rejected_share}}
  message: >-
    {undated_share:.1%} of all rows in {undated_log} have no readable timestamp. Write it as
    2024-12-31T23:59:59Z or as an epoch number.

click_log_arrived:
  expect: expect_column_values_to_be_between
  with: {column: searches_without_click_log, max_value: 100}
  message: >-
    There are {searches:,} searches on this date, but no click files. Run again once they arrive.

clicks_are_usable:
  expect: expect_column_values_to_be_between
  with: {column: rejected_click_share, max_value: {$PARAMETER: max_rejected_share}}
  message: >-
    {rejected_click_share:.1%} of click rows were rejected ({rejected_clicks}).
    Repair the log, or raise quality.max_rejected_share from {max_rejected_share}.

actions_are_known:
  expect: expect_column_values_to_be_between
  with: {column: unknown_action_share, max_value: {$PARAMETER: max_unknown_action_share}}
  message: >-
    {unknown_action_share:.1%} of click rows have an unknown action: {unknown_actions}.
    Map each under clicks.actions, to click, favorite, add_to_cart, purchase, dislike or ignore.

clicks_find_their_results:
  expect: expect_column_values_to_be_between
  with: {column: orphan_share, max_value: {$PARAMETER: max_orphan_share}}
  message: >-
    {orphan_share:.1%} of clicks match no shown result ({orphans}). Check that both logs write
    search_id and doc_id alike, or raise quality.max_orphan_share from {max_orphan_share}.

floods_are_few:
  severity: warn
  expect: expect_column_values_to_be_between
  with: {column: flood_share, max_value: 0.2}
  message: >-
    {flood_share:.1%} of click rows are on search ids that have over 100 each. Look for a client
    that repeats its clicks, or that sends one search_id for every search.

categories_are_few:
  severity: stop
  expect: expect_column_values_to_be_between
  with: {column: category_values, max_value: {$PARAMETER: max_category_values}}
  message: >-
    The column {category!r} has more than {max_category_values:,} different values. Point it at a
    column of categories, under impressions.columns or segments.
