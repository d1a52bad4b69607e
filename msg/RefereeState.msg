# The GameController's state for this robot, for each of its packets.
# Set plays and penalties have these values in every version of the protocol, whose own numbers differ.
uint8 INITIAL=0
uint8 READY=1
uint8 SET=2
uint8 PLAYING=3
uint8 FINISHED=4
uint8 STANDBY=5

uint8 PHASE_NORMAL=0
uint8 PHASE_SHOOT_OUT=1
uint8 PHASE_EXTRA_TIME=2
uint8 PHASE_TIMEOUT=3

uint8 SET_PLAY_NONE=0               # Also at a kick-off.
uint8 SET_PLAY_DIRECT_FREE_KICK=1   # Version 18's pushing free kick too.
uint8 SET_PLAY_INDIRECT_FREE_KICK=2
uint8 SET_PLAY_PENALTY_KICK=3
uint8 SET_PLAY_THROW_IN=4           # Or kick-in.
uint8 SET_PLAY_GOAL_KICK=5
uint8 SET_PLAY_CORNER_KICK=6
uint8 SET_PLAY_UNKNOWN=255

uint8 PENALTY_NONE=0
uint8 PENALTY_ILLEGAL_POSITION=1
uint8 PENALTY_MOTION_IN_SET=2
uint8 PENALTY_MOTION_IN_STOP=3
uint8 PENALTY_LOCAL_GAME_STUCK=4
uint8 PENALTY_INCAPABLE_ROBOT=5
uint8 PENALTY_PICK_UP=6
uint8 PENALTY_BALL_HOLDING=7        # Version 18's illegal ball contact too.
uint8 PENALTY_LEAVING_THE_FIELD=8
uint8 PENALTY_PLAYING_WITH_HANDS=9
uint8 PENALTY_PUSHING=10
uint8 PENALTY_CAUTIONED=11
uint8 PENALTY_SENT_OFF=12
uint8 PENALTY_SUBSTITUTE=13
uint8 PENALTY_MOTION_IN_STANDBY=14
uint8 PENALTY_PLAYER_STANCE=15
uint8 PENALTY_MANUAL=16
uint8 PENALTY_UNKNOWN=255

std_msgs/Header header  # On arrival.
uint8 version           # Of the protocol: 18 is the Standard Platform League's, 19 and 20 the Humanoid Soccer League's.
uint8 state
bool first_half
bool penalised
bool taken_off          # The penalty is not one that is served in place.
bool in_own_half        # The rules put this robot in its own half now: before a half, and in the first 5 s of SET.
bool our_kick
int32 seconds_left      # Of the game or of extra time, both halves counted.
uint16 message_budget   # The packets that the team may still send.
int8 shoot_out_half     # During a shoot-out's attempt, the sign of x where this robot is: 1 as striker, -1 as keeper. Else 0.
bool in_timeout         # From a timeout's start until the next SET.

bool stopped            # The referee has stopped play: every robot must stand still. Never in version 18.
uint8 phase
uint8 set_play
bool opponent_kick      # With neither this nor our_kick, no team has the kick, as at a dropped ball.
int16 seconds_left_in_half  # Negative once the half has run over.
int16 secondary_seconds # Left in READY, a set play, a timeout or half-time.
uint8 penalty           # This robot's.
uint8 penalty_seconds_left  # An estimate: wait until `penalised` is false.
uint8 packet_number     # It wraps.
uint8 players_per_team
uint8 competition_type  # Version 18: 0 normal, 1 a challenge. Later: 0 small, 1 middle, 2 large.
uint8 competition_phase # Version 18: 0 round robin, 1 play-off. Later: 0.
bool defends_left_goal  # As the GameController's operator sees the field.

# Our team. Each array has 20 values: the index is the player's number minus 1.
uint8 team_id
uint8 score
uint8 player_colour     # 0 blue, 1 red, 2 yellow, 3 black, 4 white, 5 green, 6 orange, 7 purple, 8 brown, 9 grey.
uint8 goalkeeper_colour
uint8 goalkeeper        # A player's number, or 0.
uint8 shot_count        # In a shoot-out. Otherwise, in version 18, the flag of fallback mode.
uint16 scored_shots     # A bit for each of those shots, the first lowest.
uint8[] penalties
uint8[] penalties_seconds_left
uint8[] warnings        # Zeros, except in version 19.
uint8[] cautions        # Zeros in version 18.

# The same of the other team.
uint8 opponent_team_id
uint8 opponent_score
uint8 opponent_player_colour
uint8 opponent_goalkeeper_colour
uint8 opponent_goalkeeper
uint8 opponent_shot_count
uint16 opponent_scored_shots
uint16 opponent_message_budget
uint8[] opponent_penalties
uint8[] opponent_penalties_seconds_left
uint8[] opponent_warnings
uint8[] opponent_cautions
