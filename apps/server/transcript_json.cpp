#include "server/transcript_json.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace harken::server {
namespace {

// OpenAI's `verbose_json` names the language.
constexpr std::string_view kLanguageNames =
    ",af=afrikaans,am=amharic,ar=arabic,as=assamese,az=azerbaijani,ba=bashkir,be=belarusian,"
    "bg=bulgarian,bn=bengali,bo=tibetan,br=breton,bs=bosnian,ca=catalan,cs=czech,cy=welsh,"
    "da=danish,de=german,el=greek,en=english,es=spanish,et=estonian,eu=basque,fa=persian,"
    "fi=finnish,fo=faroese,fr=french,gl=galician,gu=gujarati,ha=hausa,haw=hawaiian,he=hebrew,"
    "hi=hindi,hr=croatian,ht=haitian creole,hu=hungarian,hy=armenian,id=indonesian,"
    "is=icelandic,it=italian,ja=japanese,jw=javanese,ka=georgian,kk=kazakh,km=khmer,"
    "kn=kannada,ko=korean,la=latin,lb=luxembourgish,ln=lingala,lo=lao,lt=lithuanian,"
    "lv=latvian,mg=malagasy,mi=maori,mk=macedonian,ml=malayalam,mn=mongolian,mr=marathi,"
    "ms=malay,mt=maltese,my=myanmar,ne=nepali,nl=dutch,nn=nynorsk,no=norwegian,oc=occitan,"
    "pa=punjabi,pl=polish,ps=pashto,pt=portuguese,ro=romanian,ru=russian,sa=sanskrit,"
    "sd=sindhi,si=sinhala,sk=slovak,sl=slovenian,sn=shona,so=somali,sq=albanian,sr=serbian,"
    "su=sundanese,sv=swedish,sw=swahili,ta=tamil,te=telugu,tg=tajik,th=thai,tk=turkmen,"
    "tl=tagalog,tr=turkish,tt=tatar,uk=ukrainian,ur=urdu,uz=uzbek,vi=vietnamese,yi=yiddish,"
    "yo=yoruba,yue=cantonese,zh=chinese,";

std::string language_name(const std::string& code) {
  const std::string key = ',' + code + '=';
  const size_t found = kLanguageNames.find(key);
  if (found == std::string_view::npos) return code;
  const std::string_view rest = kLanguageNames.substr(found + key.size());
  return std::string(rest.substr(0, rest.find(',')));
}

Json longest_lasting(const std::vector<harken_segment>& segments,
                     const char* harken_segment::*tag) {
  using Seconds = std::map<std::string_view, double>;
  Seconds seconds;
  for (const harken_segment& segment : segments) {
    seconds[segment.*tag] += segment.end_seconds - segment.start_seconds;
  }
  if (seconds.empty()) return nullptr;
  return OrNull{std::ranges::max_element(seconds, {}, &Seconds::value_type::second)->first};
}

double mean_log_probability(const harken_segment& segment) {
  double sum = 0;
  for (const harken_word* word : words(segment))
    sum += std::log(std::max(word->probability, 1e-9F));
  return sum / static_cast<double>(std::max<uint64_t>(segment.word_count, 1));
}

Json word_json(const harken_word& word, double offset_seconds) {
  return {{"word", word.text},
          {"start", rounded(offset_seconds + word.start_seconds)},
          {"end", rounded(offset_seconds + word.end_seconds)}};
}

}  // namespace

void add_tags(Json& object, const harken_segment& segment) {
  object["language"] = OrNull{segment.language};
  object["emotion"] = OrNull{segment.emotion};
  object["event"] = OrNull{segment.event};
}

void add_tags(Json& object, const Result& result) {
  const std::vector<harken_segment> segments = result.segments();
  object["language"] = OrNull{result.transcript().language};
  object["emotion"] = longest_lasting(segments, &harken_segment::emotion);
  object["event"] = longest_lasting(segments, &harken_segment::event);
}

void add_language(Json& languages, const harken_segment& segment) {
  const Json entry = {{"code", segment.language}};
  if (*segment.language == 0 || std::count(languages.begin(), languages.end(), entry) > 0) return;
  languages.push_back(entry);
}

Json words_json(const harken_segment& segment, double offset_seconds) {
  Json list = Json::array();
  for (const harken_word* word : words(segment)) {
    Json& added = list.emplace_back(word_json(*word, offset_seconds));
    added["probability"] = rounded(word->probability);
    added["space_before"] = word->space_before != 0;
  }
  return list;
}

Json segment_json(const harken_segment& segment, size_t id, bool with_words) {
  Json json = {{"id", id},
               {"start", rounded(segment.start_seconds)},
               {"end", rounded(segment.end_seconds)},
               {"text", segment.text},
               {"avg_logprob", rounded(mean_log_probability(segment))},
               // Clients require these, and use them to drop what the library has dropped already.
               {"seek", 0},
               {"tokens", Json::array()},
               {"temperature", 0.0},
               {"compression_ratio", 0.0},
               {"no_speech_prob", 0.0}};
  add_tags(json, segment);
  if (with_words) json["words"] = words_json(segment);
  return json;
}

Json verbose_json(const Result& result, const Detail& detail) {
  const harken_transcript& transcript = result.transcript();
  const double duration = rounded(transcript.duration_seconds);
  Json json = {{"task", detail.is_translation ? "translate" : "transcribe"},
               {"language", language_name(detail.is_translation ? "en" : transcript.language)},
               {"duration", duration},
               {"text", transcript.text},
               {"usage", {{"type", "duration"}, {"seconds", duration}}},
               {"model", OrNull{transcript.model}},
               {"device", transcript.device}};
  Json segments = Json::array();
  Json all_words = Json::array();
  for (const harken_segment& segment : result.segments()) {
    segments.push_back(segment_json(segment, segments.size(), false));
    if (!detail.words) continue;
    for (const harken_word* word : words(segment)) all_words.push_back(word_json(*word, 0));
  }
  json["segments"] = std::move(segments);
  if (detail.words) json["words"] = std::move(all_words);
  return json;
}

}  // namespace harken::server
